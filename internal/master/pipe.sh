#!/bin/sh
# Joins ssh to sshure through the named pipes in $SSHURE_PIPES: as its
# ProxyCommand with no argument, and as its askpass program with one.
cd "$SSHURE_PIPES" || exit 1

if [ $# -eq 0 ]; then
	exec 3>up 4<down
	cat <&4 3>&- &
	exec cat >&3 4<&-
fi

# A notice, such as "touch your key", wants no answer.
[ "${SSH_ASKPASS_PROMPT-}" = none ] && exit 0
printf '%s\0' "$1" >question
IFS= read -r reply <answer
case $reply in
+*) printf '%s\n' "${reply#+}" ;;
*) exit 1 ;;
esac
