#!/bin/sh
# Functions that move pieces of the file $1. A line on stdin announces each piece:
# where it starts and how long it is, in blocks of 64 KiB.

# put_pieces takes each piece from after its line.
put_pieces() {
	while read -r at blocks; do
		dd of="$1" bs=65536 seek="$at" count="$blocks" iflag=fullblock conv=notrunc status=none || exit
	done
}

# put_piece takes all the rest of stdin, since only GNU's dd can be trusted to take
# an exact amount from a pipe.
put_piece() {
	read -r at _
	dd of="$1" bs=65536 seek="$at" conv=notrunc
}

# get_pieces ends at the end of the file, or the client would wait for the rest of
# a piece for ever.
get_pieces() {
	exec 3>&1
	while read -r at blocks; do
		said=$(LC_ALL=C dd if="$1" bs=65536 skip="$at" count="$blocks" 2>&1 >&3) || { echo "$said" >&2 && exit 1; }
		case $said in "$blocks+0 "*) ;; *) exit 0 ;; esac
	done
}
