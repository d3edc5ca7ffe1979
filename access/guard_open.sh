# shellcheck shell=sh
# Makes a guard's folder. It follows lock.sh.

STATE=$SYSTEM_STATE
[ "$(id -u)" = 0 ] || STATE=$USER_STATE

# open_guard ID NAME TEXT... writes each file into a new folder, and arms it.
open_guard() {
	dir=$STATE/$1
	shift
	# Any account must be able to see the lock.
	(umask 022 && mkdir -p "$STATE") && mkdir -m 700 "$dir" || exit
	while [ $# -gt 0 ]; do
		printf %s "$2" >"$dir/$1" || { rm -rf "$dir"; exit 1; }
		shift 2
	done
	exec sh "$dir/guard.sh" arm </dev/null
}
