# shellcheck shell=sh disable=SC2153 # LISTENER is a setting
# Makes the SSH server that let us in read its files again. "sshd.unit" names
# the service or socket that listens; without that file, "sshd.command" is how
# it was started.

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
	if [ -e "/proc/$LISTENER" ]; then
		command_of "$LISTENER" >sshd.command
		test_config "$(cat sshd.command)" ||
			fail "sshd could not start again from the files it has now, so there is nothing safe to go back to"
		unit=$(sed -n 's|.*/\([^/]*\.service\)$|\1|p' "/proc/$LISTENER/cgroup" | tail -n 1)
		has_systemd && [ -n "$unit" ] && [ "$(main_pid "$unit")" = "$LISTENER" ] || return 0
	else
		has_systemd || return 0
		for unit in ssh.socket sshd.socket ssh.service sshd.service dropbear.service ''; do
			[ -n "$unit" ] || return 0
			! is_active "$unit" || break
		done
	fi
	listening_unit "$unit" >sshd.unit
	for unit in "${unit%.*}.socket" "${unit%.*}.service"; do
		echo "$unit $(systemctl is-enabled "$unit" 2>/dev/null)"
	done >sshd.enabled
}

is_active() { systemctl --quiet is-active "$1"; }

# listening_unit UNIT prints which of a socket and its service has the port now,
# or UNIT if neither does. A change may swap one for the other.
listening_unit() {
	for candidate in "${1%.*}.socket" "${1%.*}.service"; do
		is_active "$candidate" && echo "$candidate" && return
	done
	echo "$1"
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
	if [ -e sshd.unit ]; then
		is_active "$(listening_unit "$(cat sshd.unit)")"
	elif [ -e sshd.command ]; then
		[ -n "$(running_listener)" ]
	fi
}

sshd_config_works() {
	if [ -e sshd.unit ]; then
		# The change may have installed another sshd.
		test_config "$(command_of "$(main_pid "$(sed 's/socket$/service/' sshd.unit)")")"
	elif [ -e sshd.command ]; then
		test_config "$(cat sshd.command)"
	fi
}

# restart_unit UNIT does what the next boot would: a reload succeeds even when
# sshd then dies. Open sessions outlive both.
restart_unit() {
	systemctl daemon-reload
	case $1 in *.socket) other=${1%.*}.service ;; *) other=${1%.*}.socket ;; esac
	systemctl reset-failed "$1" "$other" 2>/dev/null
	! is_active "$other" || systemctl stop "$other"
	timeout 60 systemctl restart "$1" && return
	journalctl --unit "$1" --lines 6 --output cat
	return 1
}

restart_process() {
	[ -e sshd.command ] || return 0
	listener=$(running_listener)
	[ -z "$listener" ] || { kill -HUP "$listener" && nap && nap && nap; }
	sshd_runs && return
	# shellcheck disable=SC2046 # the words of a command line
	(set -f && cd / && umask 022 && exec setsid $(cat "$DIR/sshd.command")) </dev/null >/dev/null 2>&1 &
	for _ in 1 2 3 4 5 6 7 8 9 10; do
		nap
		sshd_runs && return
	done
	return 1
}

restart_sshd() {
	if [ -e sshd.unit ]; then restart_unit "$(listening_unit "$(cat sshd.unit)")"; else restart_process; fi
}

restore_sshd() {
	if [ ! -e sshd.unit ]; then
		if [ -e restored.sshd ] || ! sshd_runs; then restart_process; fi
		return
	fi
	while read -r unit was; do
		case $was:$(systemctl is-enabled "$unit" 2>/dev/null) in
		enabled:enabled) ;;
		enabled:*) systemctl unmask "$unit" && systemctl enable "$unit" ;;
		disabled:enabled) systemctl disable "$unit" ;;
		disabled:masked) systemctl unmask "$unit" ;;
		esac
	done <sshd.enabled
	read -r unit <sshd.unit
	if [ -e restored.sshd ] || ! is_active "$unit" || [ "$(listening_unit "$unit")" != "$unit" ]; then restart_unit "$unit"; fi
}
