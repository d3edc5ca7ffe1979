# shellcheck shell=sh
# shellcheck disable=SC2015 # in A && B || C, C is meant for a failure of either
# Replaces a key file with standard input, unless somebody else has changed it:
# that is exit status 73. It follows lock.sh.
# $1: the file's path without links. $2: its "SHA-256 CRC size", empty if it does
# not exist. $3: the same for the new content. $4: the umask for what is created.

dir=${1%/*} name=${1##*/} sum=cksum old_sum=${2#* } new_sum=${3#* }
command -v cksum >/dev/null || sum=sha256sum old_sum=${2:+"${2%% *} "} new_sum="${3%% *} " # OpenWrt
umask "$4"
changed() { exit 73; }
fail() {
	echo "$1" >&2
	exit 1
}
label() { [ ! -e /sys/fs/selinux/enforce ] || PATH=$PATH:/sbin:/usr/sbin restorecon "$1" 2>/dev/null || :; }

if [ -z "$old_sum" ] && [ ! -d "$dir/" ]; then
	mkdir -p -- "$dir" || exit
	label "$dir"
	sync "${dir%/*}/" 2>/dev/null
fi
cd -P -- "$dir/" || exit
[ -z "$old_sum" ] || [ "${PWD%/}" = "$dir" ] || changed
dir=${PWD%/}

# The new file is made in a folder beside the old one. That folder keeps the
# file's owner from swapping links under root, and is the lock between hosts
# that share the file, where links may not exist. Breaking the lock takes the
# holder's new file with it, so a holder that is merely slow cannot go on.
rewrite='' ours=''
[ ! -O . ] || ours=yes
work=$dir/.sshure-edit file=../$name
if [ ! -w . ] && [ -n "$old_sum" ]; then
	rewrite=yes file=$dir/$name
	work=$(mktemp -d) && work=$(cd -P -- "$work" && pwd) || exit
else
	tries=0
	until mkdir -- "$work" 2>/dev/null; do
		tries=$((tries + 1))
		if [ ! -e "$work" ]; then
			[ $tries -lt 3 ] || { mkdir -- "$work" && break; } || [ -e "$work" ] || exit
		elif [ $tries -lt 40 ]; then
			sleep 0.05 2>/dev/null || sleep 1
		else
			rm -rf -- "$work" || exit
			tries=0
		fi
	done
fi
held=''
trap 'cd /; rm -rf -- "$work" ${held:+"$held"}' EXIT
trap 'exit 1' HUP INT PIPE TERM
cd -P -- "$work" && [ "$PWD" = "$work" ] && { [ -O . ] || [ ! -O / ]; } || changed

# owner prints a file's mode, owner and group.
owner() {
	# shellcheck disable=SC2046 # the fields are wanted
	set -- $(ls -ln -- "$1")
	echo "$1 $3 $4"
}

# Proxmox's /etc/pve refuses chmod and chown, and gives each file the right ones.
if [ -n "$old_sum" ] && [ -z "$rewrite" ]; then
	if ! cp -p -- "$file" new 2>/dev/null || [ ! -O "$file" ]; then
		true >>new || exit
		[ "$(owner new)" = "$(owner "$file")" ] || rewrite=yes
	fi
	[ ! -u new ] && [ ! -g new ] || fail "$1 is setuid or setgid"
fi
cat >new && sync new || { [ -e new ] || changed; exit 1; }

lock_keys
[ ! -L "$file" ] || changed
sums=$($sum -- new "$file" 2>/dev/null)
case $sums in
"$new_sum new") [ -z "$old_sum" ] && [ ! -e "$file" ] || changed ;;
"$new_sum new"?"$old_sum $file") ;;
"$new_sum new"*) changed ;;
*) [ -e new ] || changed; fail "the new content of $1 did not arrive whole; is the disk full?" ;;
esac

if [ -z "$rewrite" ] && error=$(mv -f -- new "$file" 2>&1); then
	label "$dir/$name"
	sync "$dir/" 2>/dev/null || :
	exit 0
fi
[ -e new ] || changed

# A file that is mounted, or not ours to replace, is written over and then cut
# to size, so that it is never empty. Root does not do that in a user's folder.
[ -n "$old_sum" ] && { [ -n "$ours" ] || [ "$(id -u)" != 0 ]; } || fail "${error:-$1 cannot be replaced with its owner and mode}"
overwrite() { cat "$1" 1<>"$file" && dd if=/dev/null of="$file" bs=1 seek="${2##* }" 2>/dev/null && sync "$file"; }
cat -- "$file" >old || exit
overwrite new "$3" || { overwrite old "$2"; exit 1; }
