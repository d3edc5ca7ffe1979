# shellcheck shell=sh
# Looks at one need and prints a word, then what it is about. It changes nothing.
# $1: the kind of need. $2: its argument.

say() {
	printf '%s %s\n' "$1" "$2"
	exit 0
}

case $1 in
command)
	set -f
	case $2 in
	*/*) [ ! -f "$2" ] || [ ! -x "$2" ] || say ok "$2" ;;
	*)
		IFS=:
		for dir in $PATH; do
			[ ! -f "$dir/$2" ] || [ ! -x "$dir/$2" ] || say ok "$dir/$2"
		done
		for dir in /usr/local/sbin /usr/sbin /sbin /usr/local/bin /snap/bin "$HOME/.local/bin"; do
			[ ! -f "$dir/$2" ] || [ ! -x "$dir/$2" ] || say elsewhere "$dir/$2"
		done
		;;
	esac
	say missing "$PATH"
	;;
write)
	case $2 in
	/*) dir=$2 ;;
	\~ | \~/*) dir=$HOME${2#?} ;;
	*) dir=$PWD/$2 ;;
	esac
	above=$dir
	while [ ! -e "$above" ] && [ -n "${above%/*}" ]; do above=${above%/*}; done
	[ ! -d "$above" ] || [ -x "$above" ] || say denied "$above"
	[ -e "$dir" ] || say missing "$dir"
	[ -d "$dir" ] || say other "$dir"
	[ -w "$dir" ] || say denied "$dir"
	# A file system that counts no blocks or inodes, such as ramfs, has none free either.
	if { df -P -k "$dir"; df -P -i "$dir"; } 2>/dev/null | grep -Eq ' [1-9][0-9]* +[0-9]+ +0 +100%'; then say full "$dir"; fi
	say ok "$dir"
	;;
socket)
	# The kernel lists the name that a socket was bound to, by whatever path.
	name=$(readlink -f "$2") && [ -r /proc/net/unix ] || exit 0
	grep -F " 00010000 " /proc/net/unix | grep -qF -- "${name##*/}" || say dead "$2"
	;;
esac
