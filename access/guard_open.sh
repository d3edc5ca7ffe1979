# shellcheck shell=sh
# Makes and finds a guard's folder. It follows lock.sh.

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

# refuse_older exits if the login's latest guard is the one with root, and we
# have none, or the reverse. An id starts with its time.
refuse_older() {
	ours=$(readlink "$STATE/last")
	latest=$(readlink "$SYSTEM_STATE/last"; readlink "$USER_STATE/last")
	[ "$(echo "$latest" | sort | tail -n 1)" != "$ours" ] || return 0
	if [ "$STATE" = "$SYSTEM_STATE" ]; then
		echo "the latest guard was not root's: leave out --sudo"
	else
		echo "the latest guard was root's: add --sudo"
	fi >&2
	exit 1
}
