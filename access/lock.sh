# shellcheck shell=sh
# The lock on a host that key changes and guards share. A guard puts back the
# key files it saved, so it would undo a key change made while it is open.
#
# A guard holds STATE/lock until it has finished, across reboots. A key change
# holds HOME/.sshure-lock for one edit, and needs no root to do so. Each takes
# its own link and then looks for the other's, so both never go ahead.

SYSTEM_STATE=/var/lib/sshure
LOGIN_HOME=$HOME
if [ -n "${SUDO_USER-}" ] && [ "$(id -u)" = 0 ]; then
	LOGIN_HOME=$(getent passwd "$SUDO_USER" 2>/dev/null | cut -d: -f6)
	LOGIN_HOME=${LOGIN_HOME:-$HOME}
fi
USER_STATE=$LOGIN_HOME/.sshure-guard
KEYS_LOCK=$LOGIN_HOME/.sshure-lock

busy() {
	echo "$1" >&2
	exit 75
}

# refuse_guarded [ID] exits if a guard other than ID is open.
refuse_guarded() {
	for lock_state in "$SYSTEM_STATE" "$USER_STATE"; do
		[ -L "$lock_state/lock" ] || continue
		lock_id=$(readlink "$lock_state/lock") || continue
		[ "$lock_id" = "${1-}" ] || [ ! -d "$lock_state/$lock_id" ] ||
			busy "guard $lock_id is still open; 'sshure guard HOST' waits for its verdict"
	done
}

# await_key_edit returns once no live process holds the keys lock. An edit takes
# milliseconds, so an old lock names a process id that has been used again.
await_key_edit() {
	lock_tries=0
	while [ -L "$KEYS_LOCK" ]; do
		lock_pid=$(readlink "$KEYS_LOCK") || continue
		if [ -n "$(find "$KEYS_LOCK" -prune -mmin +2 2>/dev/null)" ] ||
			! { [ -d "/proc/$lock_pid" ] || kill -0 "$lock_pid" 2>/dev/null; }; then
			[ "$(readlink "$KEYS_LOCK")" != "$lock_pid" ] || rm -f "$KEYS_LOCK" || return 0
			continue
		fi
		lock_tries=$((lock_tries + 1))
		[ "$lock_tries" -le 200 ] || busy "process $lock_pid is changing keys"
		sleep 0.05 2>/dev/null || sleep 1
	done
}

# lock_keys exits with status 75 if the host is busy. It sets held to the link,
# which an EXIT trap must remove. A home that takes no link (full, read-only)
# stops no edit.
lock_keys() {
	for _ in 1 2 3 4 5 6 7 8; do
		# shellcheck disable=SC2034 # the caller's trap reads it
		ln -sn "$$" "$KEYS_LOCK" 2>/dev/null && held=$KEYS_LOCK && break
		await_key_edit
	done
	refuse_guarded ""
}
