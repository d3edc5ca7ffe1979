# shellcheck shell=sh
# A confirmed commit. Each operation is a run of this program, and all they
# share is the guard's folder:
#
#   clock     "BOOT DEADLINE PHASE"; the deadline is in seconds of uptime
#   started   exists once the change may have run
#   verdict   a link to "commit" or "rollback:REASON". Whoever makes it decides
#   settled   the verdict has been carried out
#   finished  and nothing of the guard is left outside the folder

BOOT=$(boot_id)

read_uptime() {
	read -r NOW _ </proc/uptime
	NOW=${NOW%.*}
}

# enter PHASE SECONDS
enter() {
	read_uptime
	put clock "$BOOT $((NOW + $2 + 1)) $1"
}

decide() { [ -L verdict ] || with_room ln -sn "$1" verdict 2>/dev/null; }

# judge gives the verdict that the clock calls for. Every operation calls it, so
# a commit is late even when the watcher is not running.
judge() {
	read -r CLOCK_BOOT DEADLINE PHASE <clock
	read_uptime
	if [ "$CLOCK_BOOT" != "$BOOT" ]; then
		[ "$PHASE" = rebooting ] || decide rollback:reset
	elif [ "$NOW" -ge "$DEADLINE" ]; then
		decide "rollback:$PHASE"
	fi
}

take_lock() {
	ln -sn "$ID" "$STATE/lock" 2>/dev/null && return
	if [ -e "$STATE/lock/guard.sh" ]; then
		# This starts the holder's watcher again, if that has died.
		sh "$STATE/lock/guard.sh" status >/dev/null 2>&1
	elif holder=$(readlink "$STATE/lock") && [ ! -d "$STATE/$holder" ]; then
		rm -f "$STATE/lock"
	fi
	ln -sn "$ID" "$STATE/lock" 2>/dev/null && return
	refuse_guarded "$ID"
	fail "cannot write to $STATE"
}

drop_lock() {
	[ "$(readlink "$STATE/lock")" != "$ID" ] || { rm -f "$STATE/lock" && sync "$STATE"; }
}

arm() {
	trap 'unhook_boot; drop_lock; rm -rf "$DIR"' EXIT
	trap 'exit 1' HUP INT TERM PIPE
	[ -r /proc/uptime ] || fail "a guard needs Linux's /proc"
	for tool in find readlink seq setsid sha256sum stat sync timeout xargs; do
		has $tool || fail "a guard needs the command $tool"
	done
	! logout_kills_processes || fail "this host ends a user's processes at logout, so a guard needs root"
	[ -z "$REBOOT" ] || need_root
	save_environment && enter armed "$LIMIT" && sync guard.sh settings environment || exit

	take_lock
	refuse_guarded "$ID"
	await_key_edit
	head -c 262144 /dev/urandom >reserve || fail "the disk that holds $STATE is full"
	# The hook comes first, so that putting /etc back does not remove it.
	hook_boot >protection
	save_sshd
	save_paths
	save_firewall
	save_network
	[ -z "$REBOOT" ] || [ "$(cat protection)" != process ] ||
		fail "neither systemd nor cron would start the guard again after a reboot"
	{ find . \( -type f -o -type d \) -exec sync {} + && sync .. ../..; } 2>/dev/null || sync
	# A controller that has gone by now holds the lock no longer than a window.
	enter armed $((WITHIN + 10)) || exit
	start_watcher || fail "the watcher did not start"
	trap - EXIT

	ln -sfn "$ID" "$STATE/last"
	find "$STATE/" -mindepth 2 -maxdepth 2 -name finished -mtime +30 | while read -r old; do rm -rf "${old%/*}"; done
	status
}

# step NAME runs one of the user's scripts.
step() {
	script=$DIR/$1 shell=/bin/sh
	# A guard without root could not undo what a change did through sudo.
	is_root || ! setpriv --no-new-privs true 2>/dev/null || shell="setpriv --no-new-privs $shell"
	eval "set -- $(cat "$script.args")"
	cd "$WORKDIR" 2>/dev/null || cd /
	umask "$UMASK"
	# shellcheck disable=SC2086 # the words of a command line
	exec $shell "$script" "$@" </dev/null
}

# bounded NAME runs a script, if there is one, for at most LIMIT seconds.
bounded() {
	[ ! -e "$1" ] || timeout -s KILL "$LIMIT" sh "$DIR/guard.sh" step "$1" >"$1.output" 2>&1
}

apply() {
	# The watcher gives a verdict and then looks for this file; we do the reverse.
	{ put started "$BOOT $$" && [ ! -L verdict ] && enter applying "$APPLY_LIMIT"; } || exit 0
	(step change) >stdout 2>stderr
	code=$?
	[ ! -L verdict ] || exit 0
	put exit $code
	if [ $code != 0 ]; then
		decide rollback:failed
	elif changed sshd && ! { sshd_config_works && { [ -n "$REBOOT" ] || restart_sshd; }; } >sshd.output 2>&1; then
		decide rollback:sshd
	else
		flush_paths
		[ -n "$REBOOT" ] || { enter window "$WITHIN"; exit; }
		enter rebooting "$LIMIT" && [ ! -L verdict ] && start_reboot
	fi
}

booted() {
	if has_systemd; then
		case $(systemctl is-system-running) in '' | initializing | starting) return 1 ;; esac
	else
		# sshd may be failing to start.
		read_uptime
		sshd_runs || [ $((NOW - ${first_asked:=$NOW})) -gt 5 ]
	fi
}

await_boot() {
	for _ in $(seq 100); do
		booted && break
		nap && nap && nap
	done
}

# follow_boot opens the window when the boot has ended, since a late unit may
# yet shut us out. A boot that does not end gets WITHIN seconds from sshd's start.
follow_boot() {
	[ -n "${sshd_since-}" ] || ! sshd_runs || sshd_since=$NOW
	if booted || [ $((NOW - ${sshd_since:-$NOW})) -gt "$WITHIN" ]; then
		enter window "$WITHIN"
	else
		nap && nap
	fi
}

rebooted() { ! grep -qF "$BOOT " started; }

roll_back() {
	[ -e started ] || return 0
	if [ ! -e undone ]; then
		stop_change
		rm -f reserve problems
		restore_paths
		! rebooted || await_boot
		# Access comes back before the user's undo, which may be slow.
		restore_sshd
		bounded undo || problem "the undo command failed: $(tail -n 3 undo.output)"
		report_paths
		disable_new_firewalls
		rebooted || { restore_network; restore_firewall; }
		sshd_runs || restart_sshd || problem "sshd does not start"
		flush_paths
		put undone "$BOOT"
	fi
	if [ "$(cat undone)" != "$BOOT" ]; then
		await_boot
	elif rebooted && must_reboot && start_reboot; then
		exit 0
	fi
}

# must_reboot succeeds if this boot may have been shaped by what was just undone.
must_reboot() {
	if [ -e unaffected ]; then
		! bounded unaffected
	else
		is_root && { [ -n "$REBOOT" ] || [ -e restored.file ] || [ -e restored.extra ]; }
	fi
}

finish() {
	sync .
	if [ ! -e settled ]; then
		if [ "$(readlink verdict)" = commit ] && [ -e commit ]; then
			! rebooted || await_boot
			bounded commit || { ln -sfn rollback:commit verdict && sync .; }
		fi
		[ "$(readlink verdict)" = commit ] || roll_back
		mark settled
	fi
	unhook_boot
	drop_lock
	# Scripts and copies may hold secrets.
	rm -f change change.args undo undo.args commit commit.args reserve
	[ -e problems ] || rm -rf saved
	find stdout stderr -size +2048 2>/dev/null | while read -r name; do
		{ tail -c 1048576 "$name" >"$name.new" && mv "$name.new" "$name"; } || rm -f "$name" "$name.new"
	done
	mark finished
}

watch() {
	[ ! -e finished ] || { unhook_boot; exit 0; }
	watcher_runs || rm -f "watcher.$BOOT"
	with_room ln -sn $$ "watcher.$BOOT" 2>/dev/null || ! watcher_runs || exit 0
	[ ! -w . ] || exec >>log 2>&1
	# systemd starts a watcher again only if it failed.
	trap 'exit 1' HUP INT TERM
	while judge; [ ! -L verdict ]; do
		case $PHASE in
		rebooting) [ "$CLOCK_BOOT" = "$BOOT" ] || enter booting "$LIMIT" ;;
		booting) follow_boot ;;
		esac
		nap
	done
	finish
}

read_phase() {
	judge
	[ ! -L verdict ] || PHASE=finishing
	[ ! -e finished ] || PHASE=finished
}

# status [PHASE] prints the state as lines of a name and a value. It first waits
# up to a second for PHASE to end.
status() {
	for _ in 1 2 3 4 5 6 7 8 9 10; do
		read_phase
		[ "$PHASE" = "${1-}" ] || break
		nap
	done
	watcher_runs || [ -e finished ] || detach watch -p Restart=on-failure 2>/dev/null
	printf '%s %s\n' id "$ID" folder "$DIR" boot "$BOOT" user "$USER_ID" phase "$PHASE" left $((DEADLINE - NOW)) \
		within "$WITHIN" limit "$LIMIT" reboot "$REBOOT" verdict "$(readlink verdict)"
	for name in protection exit problems sshd.output; do
		[ ! -e $name ] || tail -n 20 $name | sed "s/^/$name /"
	done
	[ "$(readlink verdict)" != rollback:commit ] || tail -n 20 commit.output | sed 's/^/commit.output /'
}

case $1 in
arm | apply | watch) "$1" ;;
step) step "$2" ;;
status) status "${2-}" ;;
begin)
	detach apply -p RemainAfterExit=yes || decide rollback:armed
	status armed
	;;
commit)
	judge
	# A change that starts a reboot of its own has not shown that the host comes back.
	! has_systemd || [ "$(systemctl is-system-running)" != stopping ] || decide rollback:reset
	[ "$PHASE" != window ] || decide commit
	sync .
	status finishing
	;;
abort)
	judge
	decide rollback:aborted
	status finishing
	;;
output)
	[ ! -e stdout ] || tail -c 1048576 stdout
	[ ! -e stderr ] || tail -c 1048576 stderr >&2
	;;
esac
