#!/bin/sh
# Stands in, on a practice host, for the program that it is named after.
if [ "${0##*/} ${1-}" = "getent passwd" ]; then
	echo "$USER:x:$(id -u):$(id -g)::$HOME:$SHELL"
else
	echo "a practice host has no ${0##*/}" >&2
	exit 127
fi
