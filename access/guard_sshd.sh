# shellcheck shell=sh disable=SC2153 # LISTENER is a setting
# Makes the SSH server that let us in read its files again. "sshd.units" names
# it to systemd; without that file, "sshd.command" is how it was started.

# command_of PID prints a command line without what sshd adds to its title.
command_of() {
	tr '\0' ' ' 2>/dev/null <"/proc/$1/cmdline" | sed 's/^sshd: \(.*\) \[listener\].*/\1/; s/ *$//'
}

# test_config COMMAND has sshd check its files. A title does not keep the
# quoting of an -o option, so such a command cannot be repeated.
test_config() (
	case $1 in *' -o '*) exit ;; */sshd | */sshd\ *) ;; *) exit ;; esac
	set -f
	$1 -t
)

save_sshd() {
	is_root || return 0
	units=
	if [ -e "/proc/$LISTENER" ]; then
		command_of "$LISTENER" >sshd.command
		test_config "$(cat sshd.command)" ||
			fail "sshd could not start again from the files it has now, so there is nothing safe to go back to"
		unit=$(sed -n 's|.*/\([^/]*\.service\)$|\1|p' "/proc/$LISTENER/cgroup" | tail -n 1)
		has_systemd && [ -n "$unit" ] && [ "$(main_pid "$unit")" = "$LISTENER" ] || return 0
		units=$unit
		! systemctl --quiet is-active "${unit%.service}.socket" || units="${unit%.service}.socket $unit"
	elif has_systemd; then
		for unit in ssh.socket sshd.socket ssh.service sshd.service dropbear.service; do
			systemctl --quiet is-active $unit && units=$unit && break
		done
	fi
	[ -n "$units" ] || return 0
	echo "$units" >sshd.units
	[ "$(systemctl is-enabled "${units%% *}" 2>/dev/null)" != enabled ] || : >sshd.enabled
}

main_pid() { systemctl show -p MainPID "$1" | cut -d= -f2; }

# running_listener prints the id of the process that runs sshd.command. It looks
# only in our own namespaces, since a container may run the same command.
running_listener() {
	here=$(readlink /proc/self/ns/net /proc/self/ns/pid)
	grep -lx sshd /proc/[0-9]*/comm 2>/dev/null | cut -d/ -f3 | sort -n | while read -r pid; do
		[ "$(command_of "$pid")" = "$(cat sshd.command)" ] &&
			[ "$(readlink "/proc/$pid/ns/net" "/proc/$pid/ns/pid")" = "$here" ] && echo "$pid" && break
	done
}

sshd_runs() {
	if [ -e sshd.units ]; then
		systemctl --quiet is-active "$(cut -d' ' -f1 sshd.units)"
	elif [ -e sshd.command ]; then
		[ -n "$(running_listener)" ]
	fi
}

sshd_config_works() {
	if [ -e sshd.units ]; then
		# The change may have installed another sshd.
		test_config "$(command_of "$(main_pid "$(sed 's/.* //' sshd.units)")")"
	elif [ -e sshd.command ]; then
		test_config "$(cat sshd.command)"
	fi
}

# restart_sshd does under systemd what the next boot would: a reload succeeds
# even when sshd then dies. Open sessions outlive both.
restart_sshd() {
	if [ -e sshd.units ]; then
		read -r unit service <sshd.units
		systemctl daemon-reload
		systemctl reset-failed "$unit" ${service:+"$service"} 2>/dev/null
		[ -z "$service" ] || systemctl stop "$service"
		timeout 60 systemctl restart "$unit" && return
		journalctl --unit "$unit" --lines 6 --output cat
		return 1
	fi
	[ -e sshd.command ] || return 0
	listener=$(running_listener)
	[ -z "$listener" ] || { kill -HUP "$listener" && nap && nap && nap; }
	sshd_runs && return
	# shellcheck disable=SC2046 # the words of a command line
	(set -f && cd / && exec setsid $(cat "$DIR/sshd.command")) </dev/null >/dev/null 2>&1 &
	for _ in 1 2 3 4 5 6 7 8 9 10; do
		nap
		sshd_runs && return
	done
	return 1
}

restore_sshd() {
	if [ -e sshd.enabled ]; then
		read -r unit _ <sshd.units
		systemctl --quiet is-enabled "$unit" || { systemctl unmask "$unit" && systemctl enable "$unit"; }
	fi
	if [ -e restored.sshd ] || ! sshd_runs; then restart_sshd; fi
}
