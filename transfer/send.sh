#!/bin/sh
# The functions that the scripts of a push are made of. The script that follows
# defines stages, which runs its arguments on the names of all stages.
export LC_ALL=C TZ=UTC0
unset TAR_OPTIONS

# enter goes to the destination, and sees to it that a script that fails takes
# the stages with it.
enter() {
	cd "$1" 2>/dev/null || { mkdir -p "$1" && cd "$1"; } || exit
	trap 'stages rm -rf' EXIT
	trap 'exit 1' HUP INT PIPE TERM
	set -e
	umask 077
}

# keep leaves the stages for the commit. If the link is dead, no commit will come,
# and the echo fails.
keep() {
	echo
	trap - EXIT
}

# place moves names from the stage $1 to the folder around it.
place() {
	(cd "$1" && shift && exec mv -f "$@" ../)
}

# regroup gives files a group, if this user is in it.
regroup() {
	chgrp "$@" 2>/dev/null || :
}

remove() {
	rm -rf "$@" 2>/dev/null || {
		find "$@" -type d -exec chmod u+rwx {} \; 2>/dev/null || :
		rm -rf "$@"
	}
}
