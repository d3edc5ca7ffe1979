# shellcheck shell=sh
# Has the boot loader start a system once, and its default after that. The entry
# is a copy of the system's own, with options that turn a failed boot into a reboot.

ONCE=sshure-once
ON_FAILURE='panic=10 boot.panic_on_fail'
GRUB=/boot/grub

# loader prints the name of a boot loader that can do so.
loader() {
	if ls /sys/firmware/efi/efivars/LoaderFeatures-* >/dev/null 2>&1 && bootctl --quiet is-installed 2>/dev/null; then
		echo systemd-boot
	elif has grub-editenv && grep -qs 'save_env next_entry' $GRUB/grub.cfg && grub_can_write; then
		echo GRUB
	fi
}

# GRUB forgets next_entry by writing to the disk. It cannot do that through
# LVM, RAID or encryption, or on Btrfs or ZFS, and the entry would stay for good.
grub_can_write() {
	case $(findmnt -no FSTYPE -T $GRUB) in ext[234] | vfat | xfs) ;; *) return 1 ;; esac
	layers=$(lsblk -snlo TYPE "$(findmnt -nvo SOURCE -T $GRUB)" 2>/dev/null) && ! echo "$layers" | grep -qvxE 'part|disk'
}

# boot_once LOADER SYSTEM DEFAULT
boot_once() {
	if [ "$1" = GRUB ]; then grub_once "$2"; else systemd_boot_once "$2" "$3"; fi
}

# init_of prints the option that marks a system's entry.
init_of() { echo "init=$(resolve "$1/init")"; }

grub_once() {
	start=$(grep -nF "$(init_of "$1")" $GRUB/grub.cfg | head -n 1 | cut -d: -f1)
	[ -n "$start" ] || return
	start=$(head -n "$start" $GRUB/grub.cfg | grep -n '^ *menuentry ' | tail -n 1 | cut -d: -f1)
	{
		cat $GRUB/grub.cfg
		echo "menuentry \"NixOS, once\" --unrestricted --id $ONCE {"
		sed -n "$((start + 1)),\$p" $GRUB/grub.cfg | sed "/^ *savedefault/d; / init=/s/\$/ $ON_FAILURE/; /^ *}/q"
	} >$GRUB/grub.cfg.once && sync $GRUB/grub.cfg.once && mv $GRUB/grub.cfg.once $GRUB/grub.cfg &&
		grub-editenv $GRUB/grubenv set next_entry=$ONCE && sync -f $GRUB
}

# systemd_boot_once finds entries by their text, since releases name them differently.
systemd_boot_once() {
	entries=$(bootctl --print-boot-path)/loader/entries
	entry=$(grep -lF "$(init_of "$1")" "$entries"/nixos*.conf | head -n 1)
	default=$(grep -lF "$(init_of "$2")" "$entries"/nixos*.conf | head -n 1)
	# Where loader.conf has a pattern, the newest entry would be the default.
	[ -n "$entry" ] && [ -n "$default" ] && ! grep -q '^default .*\*' "$(bootctl --print-esp-path)/loader/loader.conf" || return
	sed "/^options /s/\$/ $ON_FAILURE/" "$entry" >"$entries/$ONCE.conf" && sync -f "$entries" && bootctl set-oneshot $ONCE.conf
}

forget_once() {
	case $(loader) in
	GRUB) ! grep -qs "^next_entry=$ONCE" $GRUB/grubenv || grub-editenv $GRUB/grubenv unset next_entry ;;
	systemd-boot)
		entry=$(bootctl --print-boot-path)/loader/entries/$ONCE.conf
		[ ! -e "$entry" ] || { bootctl set-oneshot '' && rm "$entry"; }
		;;
	esac
}
