# shellcheck shell=sh
# Prints what keeps this user from the unix socket $1.
if [ ! -S "$1" ]; then
	dir=$(dirname -- "$1")
	while [ -n "$dir" ] && [ ! -e "$dir" ]; do dir=$(dirname -- "$dir"); done
	if [ -d "$dir" ] && [ ! -x "$dir" ]; then echo denied; else echo missing; fi
elif [ -w "$1" ]; then
	echo open
else
	echo denied "$(ls -lLd -- "$1")"
fi
