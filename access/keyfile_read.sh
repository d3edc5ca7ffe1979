# shellcheck shell=sh
# Prints key files. $1 is a separator that none of them holds, and the rest are
# their paths. Each comes as its path, its state, its path without links and its
# content, which is cut off just past the controller's limit.

separator=$1
shift
for path; do
	real=$path state=missing
	[ ! -L "$path" ] || real=$(readlink -f -- "$path") || real=$path state='a link that leads nowhere'
	name=${real##*/}
	if [ "$state" != missing ]; then
		:
	elif cd -P -- "${real%/*}/" 2>/dev/null; then
		real=${PWD%/}/$name
		if [ -f "./$name" ] && [ ! -L "./$name" ] && [ -r "./$name" ]; then
			state=read-only
			[ ! -w "./$name" ] || state=writable
		elif [ -f "./$name" ]; then
			state=unreadable
		elif [ -e "./$name" ]; then
			state='not a regular file' # so sshd takes no key from it
		fi
	else
		parent=${real%/*}
		while [ -n "$parent" ] && [ ! -e "$parent" ]; do parent=${parent%/*}; done
		[ ! -d "$parent/" ] || [ -x "$parent/" ] || state=unreadable
	fi
	printf '%s' "$path$separator$state$separator$real$separator"
	case $state in
	read-only | writable) dd if="./$name" bs=1048576 count=17 2>/dev/null || exit ;;
	esac
	printf '%s' "$separator"
done
