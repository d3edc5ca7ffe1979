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

# These tests want their machine prepared. The host's changes are thrown away.
case $2 in
hostbased)
	ssh-keygen -A >/dev/null
	chmod 4755 /usr/lib/openssh/ssh-keysign
	: >/etc/ssh/sshd_config
	echo 'EnableSSHKeysign yes' >/etc/ssh/ssh_config
	echo "$(uname -n) root" >/root/.shosts
	echo "127.0.0.1 localhost $(uname -n)" >/etc/hosts
	sed "s/^/$(uname -n) /" /etc/ssh/ssh_host_*_key.pub >/etc/ssh/ssh_known_hosts
	export SUDO=env TEST_SSH_HOSTBASED_AUTH=yes
	;;
sshfp-connect) export TEST_SSH_SSHFP_DOMAIN=example.test ;;
agent-pkcs11) export OPENSSL_BIN=openssl ;;
esac

# No cache can be made below /dev/null, so calls do not share their count of failed
# logins. The tests fail hundreds on purpose, against an sshd that bans nobody.
export PATH="$obj/spy:/usr/sbin:/usr/bin" HOME=/root XDG_CACHE_HOME=/dev/null BUILDDIR="$obj" TEST_SHELL=sh TEST_SSH_PORT="$3" \
	TEST_SSH_SSH="$obj/client/ssh" TEST_SSH_SFTPSERVER=/usr/lib/openssh/sftp-server \
	TEST_SSH_UNSAFE_PERMISSIONS=1 TEST_SSH_SSHD_CONFOPTS='UsePAM no
IgnoreRhosts no'
exec sh "$regress/test-exec.sh" "$obj" "$script"
