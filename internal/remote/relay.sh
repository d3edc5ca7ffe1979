#!/bin/sh
# Lends this session's three streams to a session on a terminal, which would
# mangle binary data, merge the outputs and have no end of input. It prints the
# folder that holds the pipes; the borrower removes it.
dir=$(mktemp -d 2>/dev/null || mktemp -d "$HOME/.sshure.XXXXXX") || exit
trap 'rm -rf "$dir"; exit 1' TERM
mkfifo "$dir/in" "$dir/out" "$dir/err" || exit
echo "$dir"
exec 3<&0
cat <&3 2>/dev/null >"$dir/in" &
cat <"$dir/err" >&2 &
cat <"$dir/out"
wait $!
