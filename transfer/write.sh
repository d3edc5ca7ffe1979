#!/bin/sh
# Replaces a file with stdin, if all of that arrives.
#
#   write.sh FILE STAGE MODE SIZE
file=$1 dir=${1%/*}/ stage=${1%/*}/$2 mode=$3 size=$4
export LC_ALL=C
set -e
if [ -e "$file" ] && [ ! -f "$file" ]; then
	echo "$file is not a regular file" >&2
	exit 1
fi
[ -d "$dir" ] || mkdir -p "$dir"
trap 'rm -rf "$stage"' EXIT
trap 'exit 1' HUP INT PIPE TERM
mkdir -m 700 "$stage"
cat >"$stage/new"
[ $(($(wc -c <"$stage/new"))) = "$size" ]
if [ -f "$file" ]; then
	# The owner and group stay, as far as we may.
	# shellcheck disable=SC2012 # stat is not portable
	ls -lnLd "$file" | { read -r _ _ uid gid _ && { chown "$uid:$gid" "$stage/new" || chgrp "$gid" "$stage/new"; }; } 2>/dev/null || :
fi
chmod "$mode" "$stage/new"
dd if=/dev/null of="$stage/new" conv=notrunc,fsync 2>/dev/null || :
mv -f "$stage/new" "$file"
