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
# Starting programs is most of what a small file costs, and most dds can write,
# sync and count at once.
if report=$(dd of="$stage/new" bs=65536 conv=fsync 2>&1); then
	:
elif [ ! -e "$stage/new" ]; then
	cat >"$stage/new"
else
	# NFS tells of a full disk only at the sync, when dd has counted every byte.
	case $report in
	*"Invalid argument"* | *"not supported"* | *"not implemented"*) ;; # the file system has no sync
	*) echo "$report" >&2 && exit 1 ;;
	esac
fi
case $report in
*[!0-9]"$size byte"*) ;;
*) [ $(($(wc -c <"$stage/new"))) = "$size" ] || { echo "$report" >&2 && exit 1; } ;;
esac
if [ -f "$file" ]; then
	# The owner and group stay, as far as we may.
	# shellcheck disable=SC2012 # stat is not portable
	ls -lnLd "$file" | { read -r _ _ uid gid _ && { chown "$uid:$gid" "$stage/new" || chgrp "$gid" "$stage/new"; }; } 2>/dev/null || :
fi
chmod "$mode" "$stage/new"
mv -f "$stage/new" "$file"
