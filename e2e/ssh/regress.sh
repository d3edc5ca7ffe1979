#!/bin/sh
# Runs one of OpenSSH's tests inside a test host, with the sshure in DIR as the
# client. The test named "keys" only makes the keys that the others share.
# usage: regress.sh DIR TEST PORT (which also names its folder in DIR)
set -eu
dir=$1 regress=/usr/lib/openssh/regress
# Some tests filter their configuration by words that are also in their names.
obj=$dir/$3 script=$regress/$2.sh

mkdir -p "$obj/spy" "$obj/client"
cd "$obj"
if [ "$2" = keys ]; then
	ln -s "$obj" "$dir/keys"
	script=$obj/empty.sh
	: >"$script"
else
	cp -p "$dir"/keys/ssh-[der]* "$dir"/keys/ecdsa-* .
fi
ln -s "$regress/netcat" "$regress/modpipe" "$regress/mkdtemp" "$regress/check-perm" "$regress/setuid-allowed" .
ln -s "$dir/sshure" client/ssh
# With security keys in every login, nothing would show what runs natively.
grep -v ENABLE_SK "$regress/config.h" >config.h

# The harness itself asks -Q for the key types, so that does not count.
cat >spy/ssh <<'SPY'
#!/bin/sh
case " $* " in *" -Q "*) ;; *) echo "$*" >>"${0%/*}/../calls" ;; esac
exec /usr/bin/ssh "$@"
SPY
chmod +x spy/ssh

export PATH="$obj/spy:/usr/sbin:/usr/bin" HOME=/root XDG_CACHE_HOME="$obj" BUILDDIR="$obj" TEST_SHELL=sh TEST_SSH_PORT="$3" \
	TEST_SSH_SSH="$obj/client/ssh" TEST_SSH_SFTPSERVER=/usr/lib/openssh/sftp-server \
	TEST_SSH_UNSAFE_PERMISSIONS=1 TEST_SSH_SSHD_CONFOPTS='UsePAM no'
exec sh "$regress/test-exec.sh" "$obj" "$script"
