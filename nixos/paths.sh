# shellcheck shell=sh disable=SC2034 # the scripts that follow use these
# Where NixOS keeps things. Both host.sh and switch.sh start with this.

PROFILE=/nix/var/nix/profiles/system
ROOTS=/nix/var/nix/gcroots
KEYS=/run/keys
# This links to "MODE:SYSTEM" of the last deploy of this boot.
LAST=/run/sshure-last-deploy
UNSYNCED=/nix/var/nix/sshure-unsynced
PATH=$PATH:/run/current-system/sw/bin:/nix/var/nix/profiles/default/bin

has() { command -v "$1" >/dev/null 2>&1; }

fail() {
	echo "$1" >&2
	exit 1
}

# Nix calls a path valid before its files are on the disk. unsynced names the list
# of those that were copied in this boot.
unsynced() { echo "$UNSYNCED-$(cat /proc/sys/kernel/random/boot_id)"; }

resolve() { readlink -e "$1" || echo; }

running() { readlink -e /run/current-system || resolve "$PROFILE"; }

generation() { readlink "$PROFILE" | sed -n 's/.*-\([0-9]*\)-link$/\1/p'; }

generations() { printf '%s\n' "$PROFILE"-*-link | sed 's/-link$//; s/.*-//' | sort -n; }

# failed_units leaves out what any client can make fail, and the guard's own.
failed_units() {
	systemctl list-units --state=failed --plain --no-legend 2>/dev/null | cut -d' ' -f1 | grep -vE '^sshd?@|^sshure-guard-|\.scope$'
}

# install_secrets STAGE renames the staged secrets into place, and keeps those they replace.
install_secrets() {
	[ -d "$KEYS/$1/new" ] || return 0
	mkdir -p "$KEYS/$1/old" "$KEYS/$1/installed" || return
	(cd "$KEYS/$1/new" && ls -A) | while read -r name; do
		[ ! -e "$KEYS/$name" ] || ln "$KEYS/$name" "$KEYS/$1/old/$name" || exit
		: >"$KEYS/$1/installed/$name" && mv -fT "$KEYS/$1/new/$name" "$KEYS/$name" || exit
	done
}

restore_secrets() {
	[ -d "$KEYS/$1/installed" ] || return 0
	(cd "$KEYS/$1/installed" && ls -A) | while read -r name; do
		if [ -e "$KEYS/$1/old/$name" ]; then ln -fT "$KEYS/$1/old/$name" "$KEYS/$name"; else rm -f "$KEYS/$name"; fi
	done
}

drop_secrets() { rm -rf "${KEYS:?}/${1:?}"; }
