# shellcheck shell=sh
# Sourced in front of every script that runs on a node.
PATH=/usr/sbin:/usr/bin:$PATH
LC_ALL=C
export LC_ALL

# as_root PROGRAM ARG... gives sudo the program itself, since the usual sudoers
# allows no shell.
as_root() {
	program=$(command -v "$1") || {
		echo "sshure: missing $1" >&2
		return 127
	}
	shift
	if [ "$(id -u)" = 0 ]; then
		"$program" "$@"
	elif command -v sudo >/dev/null; then
		sudo -n "$program" "$@"
	else
		echo "sshure: missing sudo" >&2
		return 127
	fi
}
