# shellcheck shell=sh disable=SC2034 # the other parts use these variables
# The start of the guard's program on a host, which is this file, boot.sh,
# lock.sh, the guard_*.sh files for each part and guard.sh, joined. It lies in
# the guard's folder, STATE/ID, and works there.

WORKDIR=$PWD UMASK=$(umask)
cd -P "${0%/*}" || exit
DIR=$PWD ID=${PWD##*/} STATE=${PWD%/*}
umask 077

# WITHIN, LIMIT and APPLY_LIMIT in seconds; REBOOT; LISTENER, which is sshd's
# process or 0; and the login's ACCOUNT, its CLIENT and the ADDRESS it came to.
# shellcheck source=/dev/null
. ./settings
# The login's variables, which neither systemd nor cron would pass on.
# shellcheck source=/dev/null
[ ! -e environment ] || . ./environment
export PATH="$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/run/current-system/sw/bin"
USER_ID=$(id -u)

is_root() { [ "$USER_ID" = 0 ]; }

nap() { sleep 0.1 2>/dev/null || sleep 1; }

fail() {
	echo "$1" >&2
	exit 1
}

# with_room runs a command again, after freeing the space kept for a full disk.
with_room() { "$@" || { rm -f reserve && "$@"; }; }

# mark NAME records that something has happened, durably.
mark() { with_room touch "$1" && sync .; }

# put NAME TEXT replaces a file, durably and in one step.
put() { with_room write_new "$@" && sync "$1.new" && mv -f "$1.new" "$1" && sync .; }

write_new() { echo "$2" >"$1.new"; }

# problem records what finishing could not do.
problem() { echo "$1" >>problems; }

save_environment() {
	printf '%s\n' "WORKDIR=$WORKDIR" "UMASK=$UMASK" "PATH=$PATH" "HOME=$HOME" "USER=${USER-}" "LOGNAME=${LOGNAME-}" \
		"SHELL=${SHELL:-/bin/sh}" "LANG=${LANG:-C}" "SUDO_USER=${SUDO_USER-}" |
		sed "s/'/'\\\\''/g; s/=/='/; s/\$/'/; s/^/export /" >environment.new && mv environment.new environment
}
