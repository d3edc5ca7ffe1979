# shellcheck shell=sh
# What sshure asks of a NixOS host outside the guard. It follows paths.sh.

# survey SYSTEM reads its closure, and prints lines of a name and a value: the
# host's state, and each path that it lacks.
survey() {
	now=$(running)
	printf '%s %s\n' user "$(id -u)" running "$now" profile "$(resolve "$PROFILE")"
	[ ! -L /var/lib/sshure/lock ] || echo guarded yes
	has nix-store || fail "nix-store is not on the host's PATH"
	[ "$now" != "$1" ] || return 0
	for tool in gzip zstd; do ! has $tool || echo "$tool yes"; done
	missing=$(xargs nix-store --check-validity --print-invalid) || exit
	[ -z "$missing" ] || echo "$missing" | sed 's/^/missing /'
}

# previous prints the generation before the present one, and its system. After
# an activation that left the profile alone, that is the profile's own.
previous() {
	present=$(generation)
	[ -n "$present" ] || fail "the host has no system profile"
	number=$present
	if [ "$(running)" = "$(resolve "$PROFILE")" ]; then
		number=$(printf '%s\n' "$PROFILE"-*-link | sed 's/-link$//; s/.*-//' | sort -n | grep -B 1 -x "$present" | head -n 1)
		[ "$number" != "$present" ] || fail "no generation is older than $present"
	fi
	echo "$number $(resolve "$PROFILE-$number-link")"
}

# future SYSTEM PATTERN... prints, each with its name and both ending in NUL, the
# files that would match once SYSTEM is active.
future() {
	system=$1 now=$(running) IFS=
	shift
	for pattern; do
		for file in $pattern; do
			# Activation removes these, unless the new system has them too.
			case $file in /etc/ssh/authorized_keys.d/*) continue ;; esac
			[ -e "$system$file" ] || [ -e "$now$file" ] || wiped_at_boot "$file" || show "$file" "$file"
		done
		case $pattern in /etc/*) for file in "$system"$pattern; do show "${file#"$system"}" "$file"; done ;; esac
	done
}

wiped_at_boot() { [ "$(stat -f -c %T / "$1" 2>/dev/null | grep -cx tmpfs)" = 2 ]; }

show() { [ ! -f "$2" ] || { printf '%s\0' "$1" && cat "$2" && printf '\0'; }; }

# keep SYSTEM guards it from the garbage collector, from before its first path arrives.
keep() { [ -z "$1" ] || ln -sfn "$1" "$ROOTS/sshure-next" 2>/dev/null || :; }

# receive SYSTEM TOOL imports what nix-store --export has written, and TOOL, if
# it is not empty, has compressed.
receive() {
	keep "$1"
	if [ -n "$2" ]; then "$2" -dc | nix-store --import; else nix-store --import; fi >/dev/null
}

# own_folder makes a private folder, unless we have already. Any account can see
# its name, and whoever owned it would choose what root imports.
own_folder() {
	mkdir -m 700 "$1" 2>/dev/null || [ -n "$(find "$1" -prune -type d -user "$(id -u)" -perm 700)" ] || fail "$1 is not ours"
}

# lane FOLDER N passes its input to "gather".
lane() {
	own_folder "$1"
	mkfifo "$1/$2" && cat >"$1/$2"
}

# gather FOLDER SYSTEM TOOL is like receive, for a stream that comes in
# blocks over six lanes in turn. Each block follows a line with its length.
gather() {
	folder=$1
	shift
	own_folder "$folder"
	trap 'rm -rf "$folder"' EXIT
	for n in 3 4 5 6 7 8; do
		timeout 120 sh -c "until [ -p \"\$0\" ]; do sleep 0.01; done" "$folder/$n" || fail "a lane did not open"
		eval "exec $n<\"\$folder/$n\""
	done
	while :; do
		for n in 3 4 5 6 7 8; do
			read -r length <&"$n" && dd bs="$length" count=1 iflag=fullblock status=none <&"$n" || exit
		done
	done | receive "$@"
}

# stage_secret STAGE NAME keeps its input beside /run/keys, which is never on disk.
stage_secret() {
	[ -d "$KEYS" ] || { mkdir -m 750 "$KEYS" && chgrp keys "$KEYS" 2>/dev/null; }
	umask 077
	mkdir -p "$KEYS/$1/new" && cat >"$KEYS/$1/new/$2"
}

send_secrets() { install_secrets "$1" && drop_secrets "$1"; }

dry_activate() { "$1/bin/switch-to-configuration" dry-activate 2>&1; }

# health prints the running system, and then the units that have failed.
health() {
	running
	failed_units || :
}

"$@"
