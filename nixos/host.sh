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
	[ -z "$(unsynced_before_boot)" ] || echo unsynced yes
	for tool in gzip zstd; do ! has $tool || echo "$tool yes"; done
	missing=$(xargs -r nix-store --check-validity --print-invalid) || exit
	[ -z "$missing" ] || echo "$missing" | sed 's/^/missing /'
}

# on_trial succeeds if the running system was activated over the profile's. It
# differs from that too if the profile awaits its boot, or an older entry was booted.
on_trial() {
	case $(readlink "$LAST") in "test:$now") return 0 ;; "boot:$chosen") return 1 ;; esac
	[ -z "$ran" ]
}

# previous prints the generation before the present one, and its system. After
# an activation that left the profile alone, that is the profile's own. Where an
# older generation is running, it is that one.
previous() {
	number=$(generation) now=$(running) chosen=$(resolve "$PROFILE") ran=''
	[ -n "$number" ] || fail "the host has no system profile"
	older=$(generations | sed "/^$number\$/,\$d")
	[ "$now" = "$chosen" ] || for each in $older; do
		[ "$(resolve "$PROFILE-$each-link")" != "$now" ] || ran=$each
	done
	if [ "$now" = "$chosen" ] || ! on_trial; then
		[ -n "$older" ] || fail "no generation is older than $number"
		number=${ran:-$(echo "$older" | tail -n 1)}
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

wiped_at_boot() {
	folder=$1
	until [ -e "$folder" ]; do folder=$(dirname "$folder"); done
	[ "$(stat -f -c %T / "$folder" | grep -cx tmpfs)" = 2 ]
}

# declared FILE prints it if it comes from the running system.
declared() { [ ! -e "$(running)$1" ] || echo "$1"; }

# lasting FILE... prints those that a boot would keep.
lasting() { for file; do wiped_at_boot "$file" || echo "$file"; done; }

show() { [ ! -f "$2" ] || { printf '%s\0' "$1" && cat "$2" && printf '\0'; }; }

# outline prints the running system's init and kernel, and the origin of each unit file.
outline() {
	now=$(running)
	printf '%s %s\n' init "$(cat "$now/init-interface-version" 2>/dev/null)" kernel "$(readlink "$now/kernel")"
	units=$(resolve "$now/etc/systemd/system")
	[ -z "$units" ] || find "$units" -type l -printf 'unit %P %l\n' -o -type f -printf 'unit %P %p\n'
}

# receive SYSTEM TOOL PATH... adds the paths to the store. TOOL, if it is not empty,
# has compressed them.
receive() {
	tool=$2
	# A user who is not root may copy, and can do neither of these.
	{
		ln -sfn "$1" "$ROOTS/sshure-next"
		shift 2
		printf '%s\n' "$@" >>"$(unsynced)" && sync "$(unsynced)" "${UNSYNCED%/*}"
	} 2>/dev/null
	if [ -n "$tool" ]; then "$tool" -dc | nix-store --serve --write; else exec nix-store --serve --write; fi
}

unsynced_before_boot() {
	for list in "$UNSYNCED"-*; do [ ! -e "$list" ] || [ "$list" = "$(unsynced)" ] || echo "$list"; done
}

# mend deletes the paths that a power cut has damaged, so that they are copied again.
mend() {
	for list in $(unsynced_before_boot); do
		invalid=$(xargs nix-store --check-validity --print-invalid <"$list") || exit
		valid=$(echo "$invalid" | grep -vxFf - "$list")
		if ! echo "$valid" | xargs -r nix-store --verify-path 2>/dev/null; then
			damaged=$(for path in $valid; do nix-store --verify-path "$path" 2>/dev/null || echo "$path"; done)
			rm -f "$ROOTS/sshure-next"
			echo "$damaged" | xargs nix-store --query --referrers-closure | xargs nix-store --delete >/dev/null ||
				fail "the store has damaged paths that are in use: run nix-store --verify --check-contents --repair, and remove $list"
		fi
		rm "$list"
	done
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

# gather FOLDER SYSTEM TOOL PATH... is like receive, for a stream that comes in
# blocks over six lanes in turn. Each block follows a line with its length.
gather() {
	folder=$1
	shift
	own_folder "$folder"
	trap 'exit 1' HUP TERM PIPE
	# A lane that waits for its reader must get one before its name goes.
	trap 'for n in 3 4 5 6 7 8; do : <>"$folder/$n"; done; rm -rf "$folder"' EXIT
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

send_secrets() {
	install_secrets "$1"
	set -- "$1" $?
	drop_secrets "$1" && return "$2"
}

dry_activate() {
	said=$("$1/bin/switch-to-configuration" dry-activate 2>&1)
	case $? in
	0) echo "$said" ;;
	100) echo "would need a reboot, for its new init" ;;
	*) fail "$said" ;;
	esac
}

# health prints the running system, and then the units that have failed.
health() {
	running
	failed_units || :
}

"$@"
