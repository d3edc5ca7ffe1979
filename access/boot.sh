# shellcheck shell=sh
# Telling one boot from the next, and starting a new one.

has() { command -v "$1" >/dev/null 2>&1; }

has_systemd() { [ -d /run/systemd/system ]; }

# boot_id adds process 1's start time to the kernel's id, which a container
# keeps when it restarts. The BSDs and macOS have only the time of the boot.
boot_id() {
	if [ -r /proc/sys/kernel/random/boot_id ]; then
		read -r kernel_id </proc/sys/kernel/random/boot_id
		echo "$kernel_id-$(sed 's/.*) //' /proc/1/stat 2>/dev/null | cut -d' ' -f20)"
	else
		sysctl -n kern.bootsessionuuid 2>/dev/null || sysctl -n kern.boottime
	fi
}

start_reboot() {
	PATH=$PATH:/usr/sbin:/sbin
	if has_systemd; then
		systemctl reboot
	elif [ "$(uname)" = Linux ]; then
		reboot
	else
		# Their reboot(8) does not stop services first.
		shutdown -r now
	fi
}

need_root() {
	[ "$(id -u)" = 0 ] && return
	echo "a reboot needs root: add --sudo" >&2
	exit 1
}
