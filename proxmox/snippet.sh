# shellcheck shell=sh disable=SC2024 # the stage is the user's own
# Makes the file $1, which is the volume $2, hold the $3 bytes on stdin, with no
# more than the usual sudoers. $4 is "true" for a program. Prints "written" or
# "unchanged".
file=$1 volume=$2 size=$3 executable=$4

fail() {
	echo "$1" >&2
	exit 1
}

# pvesm puts the size, in 8 bytes, in front of a file that only root can read.
content() {
	if [ -r "$file" ]; then
		cat "$file"
	else
		sudo -n pvesm export "$volume" raw+size - >"$stage/export" && tail -c +9 "$stage/export"
	fi
}

[ "$executable" = false ] || [ -x "$file" ] || fail "only root can make $file executable"
stage=$(mktemp -d) || exit
trap 'rm -rf "$stage"' EXIT
trap 'exit 1' HUP INT TERM PIPE
cat >"$stage/new" || fail "no room for the upload"
[ "$(wc -c <"$stage/new")" -eq "$size" ] || fail "the upload is incomplete"
if [ -e "$file" ]; then
	content >"$stage/old" || fail "cannot read the present $file"
	if cmp -s "$stage/old" "$stage/new"; then
		echo unchanged
		exit
	fi
fi

# tee empties the file first, so a lost link must not stop what follows.
trap '' HUP INT TERM PIPE
if sudo -n tee "$file" <"$stage/new" >/dev/null && content | cmp -s - "$stage/new"; then
	echo written
	exit
fi
if [ -e "$stage/old" ]; then
	content | cmp -s - "$stage/old" || sudo -n tee "$file" <"$stage/old" >/dev/null ||
		fail "$file is damaged, and its old content could not be put back"
elif [ -e "$file" ]; then
	sudo -n pvesm free "$volume" >/dev/null || fail "$file is incomplete, and could not be removed"
fi
fail "could not write $file, which is as it was"
