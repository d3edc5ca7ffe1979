# shellcheck shell=sh
# Makes the file $1, which is the volume $2, hold the $3 bytes on stdin. $4 is
# "+x" for a program. Prints "written" or "unchanged".
file=$1 volume=$2 size=$3 mode=$4

fail() {
	echo "$1" >&2
	exit 1
}

# pvesm puts the size, in 8 bytes, in front of a file that only root can read.
content() {
	if [ -r "$file" ]; then
		cat "$file"
	else
		as_root pvesm export "$volume" raw+size - >"$stage/export" && tail -c +9 "$stage/export"
	fi
}

# Root stages beside the file, so that a rename can replace it.
near=
if [ "$(id -u)" = 0 ]; then
	file=$(readlink -m "$file") || exit
	near=${file%/*}
fi
stage=$(mktemp -d "${near:-${TMPDIR:-/tmp}}/.sshure.XXXXXX") || exit
trap 'rm -rf "$stage"' EXIT
trap 'exit 1' HUP INT TERM PIPE
cat >"$stage/new" || fail "no room for the upload"
[ "$(wc -c <"$stage/new")" -eq "$size" ] || fail "the upload is incomplete"

if [ -e "$file" ]; then
	content >"$stage/old" || fail "cannot read the present $file"
	if cmp -s "$stage/old" "$stage/new" && { [ -z "$mode" ] || [ -x "$file" ]; }; then
		echo unchanged
		exit
	fi
fi
if [ -n "$mode" ] && [ -z "$near" ] && [ ! -x "$file" ]; then
	fail "only root can make $file executable: sudo's tee cannot"
fi

# tee empties the file first, so a lost link must not stop what follows.
trap '' HUP INT TERM PIPE
if [ -n "$near" ]; then
	if [ -e "$file" ]; then
		chmod --reference="$file" "$stage/new" && chown --reference="$file" "$stage/new"
	else
		chmod 644 "$stage/new"
	fi 2>/dev/null # CIFS has neither modes nor owners.
	[ -z "$mode" ] || chmod +x "$stage/new" || exit
	sent=$(sha256sum <"$stage/new") && sync "$stage/new" && mv -fT "$stage/new" "$file" || exit
	[ "$(sha256sum <"$file")" = "$sent" ] || fail "$file differs from what was sent"
elif ! as_root tee "$file" <"$stage/new" >/dev/null || ! content | cmp -s - "$stage/new"; then
	if [ -e "$stage/old" ]; then
		content | cmp -s - "$stage/old" || as_root tee "$file" <"$stage/old" >/dev/null || fail "$file is damaged, and its old content could not be put back"
	elif [ -e "$file" ]; then
		as_root pvesm free "$volume" >/dev/null || fail "$file is incomplete, and could not be removed"
	fi
	fail "could not write $file, which is as it was"
fi
echo written
