# shellcheck shell=sh
# The steps of a guarded deploy. It follows paths.sh and oneshot.sh.
#
#   switch.sh apply|commit|undo|unaffected MODE SYSTEM GENERATION NAME
#
# MODE is switch, test, boot or reboot. GENERATION is empty, or the number of
# the generation that SYSTEM is. NAME is this deploy's own.
MODE=$2 SYSTEM=$3 GENERATION=$4 NAME=$5

# The links in this folder say what to go back to, and keep it from the garbage collector.
OLD=$ROOTS/$NAME
STAGE=.$NAME
# This lasts until the next boot.
ACTIVATED=/run/$NAME

switch_to() { "$1/bin/switch-to-configuration" "$2"; }

latest_generation() { generations | tail -n 1; }

record_old() {
	mkdir -p "$OLD" && ln -s "$SYSTEM" "$OLD/new" && ln -s "$(running)" "$OLD/running" &&
		generation >"$OLD/generation" && latest_generation >"$OLD/latest" &&
		ln -s "$(readlink -e "$PROFILE" || running)" "$OLD/profile" && sync -f "$OLD" /nix/store && rm -f "$(unsynced)"
}

set_profile() {
	[ ! -d "$OLD" ] || { : >"$OLD/boot-changed" && sync "$OLD"; } || return
	if [ -n "$GENERATION" ]; then
		nix-env -p "$PROFILE" --switch-generation "$GENERATION"
	else
		nix-env -p "$PROFILE" --set "$SYSTEM"
	fi
}

restore_profile() {
	if [ -s "$OLD/generation" ]; then
		[ "$(generation)" = "$(cat "$OLD/generation")" ] || nix-env -p "$PROFILE" --switch-generation "$(cat "$OLD/generation")"
	else
		nix-env -p "$PROFILE" --set "$(resolve "$OLD/profile")"
	fi
}

# try_once lists the new system in the boot menu, with the old one still the default.
try_once() {
	loader=$(loader) old=$(resolve "$OLD/profile")
	[ -n "$loader" ] && set_profile && restore_profile && switch_to "$old" boot &&
		boot_once "$loader" "$SYSTEM" "$old" && echo "sshure: one-shot $loader"
}

apply() {
	record_old || exit
	case $MODE in
	boot) set_profile && switch_to "$SYSTEM" boot ;;
	reboot) try_once || { forget_once && set_profile && switch_to "$SYSTEM" boot; } ;;
	*)
		: >"$ACTIVATED" && install_secrets "$STAGE" || exit
		switch_to "$SYSTEM" test
		code=$?
		[ $code = 0 ] || failed_units | sed 's/^/sshure: failed /'
		[ "$(resolve /run/booted-system/kernel)" = "$(resolve "$SYSTEM/kernel")" ] || [ ! -e /run/booted-system/kernel ] || echo "sshure: kernel differs"
		exit $code
		;;
	esac
}

clean_up() {
	drop_secrets "$STAGE"
	sync -f "$ROOTS" /boot 2>/dev/null || sync
	[ "$(readlink "$ROOTS/sshure-next")" != "$SYSTEM" ] || rm -f "$ROOTS/sshure-next"
	rm -rf "$OLD" "$ACTIVATED"
}

commit() {
	if [ "$MODE" = switch ] || [ "$MODE" = reboot ]; then
		forget_once
		set_profile && switch_to "$SYSTEM" boot || exit
		# A reset since the proof has brought the old system back.
		[ "$(running)" = "$SYSTEM" ] || { : >"$ACTIVATED" && switch_to "$SYSTEM" test; } || exit
	fi
	ln -sfn "$MODE:$SYSTEM" "$LAST"
	clean_up
}

undo() {
	# The old system's checks must not bar the way back to it.
	export NIXOS_NO_CHECK=1
	if [ -e "$OLD/boot-changed" ]; then
		forget_once
		restore_profile || exit
		# The generation that we made must not be what a later rollback finds.
		latest=$(latest_generation)
		[ "$latest" = "$(cat "$OLD/latest")" ] || [ "$latest" = "$(generation)" ] || nix-env -p "$PROFILE" --delete-generations "$latest"
		switch_to "$(resolve "$OLD/profile")" boot || trouble="the boot loader was not put back"
	fi
	if [ -e "$ACTIVATED" ]; then
		restore_secrets "$STAGE"
		old=$(resolve "$OLD/running")
		switch_to "$old" test
		# Statuses 2 to 4 mean that it is active, with errors.
		case $?:$(running) in [0234]:"$old") ;; *) trouble="$old was not activated again" ;; esac
	fi
	[ -z "${trouble-}" ] || fail "$trouble"
	clean_up
}

# unaffected succeeds if the host has not booted into what was undone.
unaffected() { [ "$(running)" != "$SYSTEM" ] || [ "$(resolve "$PROFILE")" = "$SYSTEM" ]; }

"$1"
