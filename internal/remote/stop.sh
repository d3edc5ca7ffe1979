#!/bin/sh
# Ends a job: its session, its process group and all that descends from them.
# It fails if any of them is left.
#
#   stop.sh PID EXITED
#
# EXITED is "true" if PID itself is known to have ended.
leader=$1

# processes prints "pid state parent group [session]" for every process.
processes() {
	if [ -r /proc/self/stat ]; then
		cat /proc/[0-9]*/stat 2>/dev/null | LC_ALL=C sed -n 's/^\([0-9]*\) (.*)\( . [0-9]* [0-9]* [0-9]*\) .*/\1\2/p'
	else
		ps -A -o pid= -o state= -o ppid= -o pgid=
	fi
}

# family prints the live processes that belong to the job, given some that do.
family() {
	processes | {
		known=" $* "
		while read -r pid state parent group session; do
			case $state in Z*) continue ;; esac
			case $known in
			*" $pid "* | *" $parent "*) ;;
			*) [ "$group" = "$leader" ] || [ "$session" = "$leader" ] || continue ;;
			esac
			known="$known$pid "
			printf '%s ' "$pid"
		done
	}
}

# If the leader has ended and its number is in use, that is someone else's.
if [ "$2" = true ] && processes | grep -q "^ *$leader "; then
	exit 0
fi

# shellcheck disable=SC2046,SC2086 # lists of numbers
for signal in TERM KILL; do
	left=$(family $(family "$leader" $left))
	[ "$left" ] || exit 0
	kill -s $signal $left 2>/dev/null
	kill -s CONT $left 2>/dev/null
	for pause in 0.01 0.05 0.1 0.3 0.5 1; do
		sleep $pause 2>/dev/null
		left=$(family $left)
		[ "$left" ] || exit 0
	done
done
exit 1
