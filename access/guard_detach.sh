# shellcheck shell=sh
# Starts the guard's processes so that they outlive the connection, and has the
# watcher started again at boot.

UNIT=sshure-guard-$ID

uses_systemd() { is_root && has_systemd; }

# detach OPERATION [PROPERTY...] runs an operation of this program on its own.
detach() {
	operation=$1
	shift
	if uses_systemd; then
		# A unit that has failed keeps its name.
		[ "$operation" != watch ] || systemctl reset-failed "$UNIT-watch" 2>/dev/null
		# KillMode spares the daemons that a change or an undo starts.
		systemd-run --quiet --unit "$UNIT-$operation" -p KillMode=process -p IgnoreOnIsolate=yes "$@" \
			/bin/sh "$DIR/guard.sh" "$operation"
	else
		(setsid sh "$DIR/guard.sh" "$operation" </dev/null >/dev/null 2>&1 &)
	fi
}

watcher_runs() {
	watcher=$(readlink "watcher.$BOOT") && command_of "$watcher" | grep -qF "$ID"
}

start_watcher() {
	watcher_runs && return
	detach watch -p Restart=on-failure
	for _ in $(seq 300); do
		watcher_runs || [ -e finished ] && return
		nap
	done
	return 1
}

# signal_change SIGNAL reaches everything the change started, and fails if nothing is left.
signal_change() {
	! rebooted && read -r _ group <started || return
	if uses_systemd; then
		grep -qsF "/$UNIT-apply.service" /proc/[0-9]*/cgroup && systemctl kill --signal "$1" "$UNIT-apply"
	else
		kill -s "$1" -- "-$group"
	fi 2>/dev/null
}

stop_change() {
	signal_change TERM || return 0
	for _ in $(seq 30); do
		nap
		signal_change CONT || return 0
	done
	signal_change KILL
}

logout_kills_processes() {
	! is_root && has_systemd &&
		busctl get-property org.freedesktop.login1 /org/freedesktop/login1 org.freedesktop.login1.Manager KillUserProcesses 2>/dev/null |
		grep -q true
}

# hook_boot prints what will start the watcher at the next boot, or "process" if nothing will.
hook_boot() {
	if [ "$(stat -f -c %T .)" = tmpfs ]; then
		echo process
	elif uses_systemd && hook_systemd 2>/dev/null; then
		echo systemd
	elif hook_cron; then
		echo cron
	else
		echo process
	fi
}

# hook_systemd uses system.control because NixOS owns /etc/systemd/system. The
# unit needs only local disks, so it runs even if the boot goes no further.
hook_systemd() (
	umask 022
	[ "$(stat -f -c %T /etc)" != tmpfs ] || exit
	mkdir -p /etc/systemd/system.control/sysinit.target.wants && cd /etc/systemd/system.control || exit
	printf '%s\n' '[Unit]' "Description=sshure guard $ID" DefaultDependencies=no IgnoreOnIsolate=yes \
		"RequiresMountsFor=$DIR" 'After=systemd-remount-fs.service local-fs.target' \
		Conflicts=shutdown.target Before=shutdown.target \
		'[Service]' "ExecStart=/bin/sh $DIR/guard.sh watch" Restart=on-failure KillMode=process >"$UNIT.service" &&
		ln -s "../$UNIT.service" sysinit.target.wants/ &&
		sync "$UNIT.service" sysinit.target.wants . ..
)

hook_cron() {
	case $DIR in *[\'%]*) return 1 ;; esac
	has crontab && grep -qsxE 'crond?' /proc/[0-9]*/comm || return
	# Any other failure to list it must not pass for an empty table.
	table=$(crontab -l 2>crontab.error) || grep -qiE 'no crontab|no such file' crontab.error || return
	mark hooked.cron
	printf '%s\n' ${table:+"$table"} "@reboot /bin/sh '$DIR/guard.sh' watch" | crontab - && { sync -f /var/spool 2>/dev/null || sync; }
}

unhook_boot() {
	if [ -e hooked.cron ] && table=$(crontab -l 2>/dev/null); then
		table=$(printf '%s\n' "$table" | grep -vF "$DIR/guard.sh")
		if [ -n "$table" ]; then printf '%s\n' "$table" | crontab -; else crontab -r; fi
	fi
	uses_systemd || return 0
	control=/etc/systemd/system.control
	rm -f "$control/sysinit.target.wants/$UNIT.service" "$control/$UNIT.service"
	rmdir "$control/sysinit.target.wants" "$control" 2>/dev/null
	systemctl stop "$UNIT-apply" 2>/dev/null
	systemctl reset-failed "$UNIT*" 2>/dev/null
	[ -z "$(systemctl list-units --all --no-legend "$UNIT.service")" ] || systemctl daemon-reload
}
