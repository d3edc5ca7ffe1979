#!/bin/sh
# Runs a program as root.
#
#   sudo.sh TAG ANNOUNCES PASSWORD PROGRAM [ARG...]
#
# TAG starts an event. ANNOUNCES is "yes" if PROGRAM reports its own start.
# PASSWORD is "yes" if the client can answer a prompt.
tag=$1 announces=$2 password=$3
shift 3

start() {
	echo "$tag stderr" >&2
	echo "$tag start $$"
}

if [ "$(id -u)" = 0 ]; then
	# The client tries again, exactly as it would without sudo.
	echo "$tag root"
	exit
fi

echo "$tag sudo $$" >&2
if ! command -v sudo >/dev/null; then
	PATH=$PATH:/usr/local/bin:/run/wrappers/bin
	command -v sudo >/dev/null || { echo "sudo is not installed" >&2 && exit 1; }
fi
# The client reads sudo's refusals.
export LANGUAGE=en

if [ "$announces" = yes ]; then
	[ "$password" = yes ] || exec sudo -n -- "$@"
	exec sudo -S -p "$tag ask 1;" -- "$@"
fi

# Any other program gives no sign that sudo has let it start. So all that could
# go wrong is asked first, and the program itself is tried only once.
denied() {
	echo "sudo is not allowed to execute $1" >&2
	exit 1
}

# exempt succeeds if a narrow rule lets the program run without a password.
exempt() {
	path=$(sudo -n -l -- "$@" 2>/dev/null) || return
	sudo -n -v 2>/dev/null || sudo -n -l | grep NOPASSWD: | grep -F -q -e "${path%% *}"
}

if refusal=$(sudo -n true 2>&1); then
	sudo -n -l -- "$@" >/dev/null || denied "$1"
	start
	exec sudo -n -- "$@"
fi
case $refusal in
*"a tty"*) password=no ;;
*) if exempt "$@"; then start && exec sudo -n -- "$@"; fi ;;
esac
[ "$password" = yes ] || { echo "$refusal" >&2 && exit 1; }

sudo -S -p "$tag ask 1;" -v || exit
sudo -S -p "$tag ask 2;" -l -- "$@" >/dev/null || denied "$1"
if sudo -n -v 2>/dev/null; then
	start
	# No exec: without a terminal, sudo's ticket belongs to its parent process.
	sudo -n -- "$@"
	exit
fi
# sudo keeps no tickets here. The password has just been accepted, so the
# program's input may follow it.
echo "$tag stdout"
exec sudo -k -S -p "$tag last;" -- "$@"
