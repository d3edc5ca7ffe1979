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

# for_root RULE succeeds if the "(USERS : GROUPS)" before a rule takes in root.
for_root() {
	users=${1%%)*} listed=false
	users=${users%% :*}
	for user in ${users#\(}; do
		case ${user# } in
		ALL | root | %root | \#0) listed=true ;;
		!root | !\#0) listed=false ;;
		esac
	done
	$listed
}

# rule_tag COMMAND prints the tag that sudo's listing has for a command line run
# as root: that of the last rule which matches, and nothing if that has none.
rule_tag() {
	set -f
	IFS=,
	sudo -n -l 2>/dev/null | {
		found=''
		while IFS=' ' read -r line; do
			case $line in "("*) rule_is='' ;; *) continue ;; esac
			run_as=$line
			for rule in ${line#*) }; do
				rule=${rule# }
				case $rule in "("*) run_as=$rule rule=${rule#*) } ;; esac
				while case ${rule%% *} in [A-Z]*:) ;; *) false ;; esac do
					case $rule in NOPASSWD:* | PASSWD:*) rule_is=${rule%%:*} ;; esac
					rule=${rule#* }
				done
				for_root "$run_as" || continue
				# shellcheck disable=SC2254 # rules have the shell's wildcards
				case $rule in
				ALL) found=$rule_is ;;
				*' ^'* | *\\) case $1 in ${rule%% *}" "*) found=$rule_is ;; esac ;; # a regular expression, or a comma
				*' '*) case $1 in ${rule% \"\"}) found=$rule_is ;; esac ;;
				*/) case $1 in $rule*) found=$rule_is ;; esac ;;
				*) case ${1%% *} in $rule) found=$rule_is ;; esac ;;
				esac
			done
		done
		echo "$found"
	}
}

needs_password="sudo: a password is required"
if refusal=$(sudo -n true 2>&1); then
	command=$(sudo -n -l -- "$@") || denied "$1"
	if [ "$(rule_tag "$command")" != PASSWD ] || sudo -n -v 2>/dev/null; then
		start && exec sudo -n -- "$@"
	fi
	refusal=$needs_password
elif [ "${refusal#*a tty}" != "$refusal" ]; then
	password=no
elif command=$(sudo -n -l -- "$@" 2>/dev/null); then
	if sudo -n -v 2>/dev/null || [ "$(rule_tag "$command")" = NOPASSWD ]; then
		start && exec sudo -n -- "$@"
	fi
	refusal=$needs_password
elif [ "$password" = no ]; then
	# sudo-rs denies true outright, where the program may only need a password.
	sudo -n -l -- "$@" >&2
fi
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
