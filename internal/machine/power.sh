#!/bin/sh
# Keeps one machine running: boots it again whenever its init ends. It starts in
# the machine's network namespace, which outlasts each boot.
#
#   power.sh on|boot TREE DIR CGROUP INIT
set -eu
step=$1 tree=$2 dir=$3 cgroup=$4 init=$5

if [ "$step" = on ]; then
	echo $$ >"$cgroup/cgroup.procs"
	boots=0
	while boots=$((boots + 1)); do
		mkdir "$cgroup/$boots"
		sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$cgroup/$boots" \
			unshare --mount --pid --uts --ipc --cgroup --fork --kill-child \
			sh "$0" boot "$tree" "$dir" "$cgroup" "$init" || sleep 0.1
	done
fi

# What a kernel forgets at a reboot.
hostname box
ip link set lo up
ip address flush dev eth0
ip address add "$(cat "$dir/address")/24" dev eth0
ip link set eth0 up
ip route replace default via "$(cat "$dir/gateway")"

root=$dir/root
mount -t overlay -o "lowerdir=$tree,upperdir=$dir/upper,workdir=$dir/work,index=off" overlay "$root"
if [ -e "$root/etc/wipe-root" ]; then
	disk=$root root=$dir/memory
	mkdir -p "$root"
	mount -t tmpfs -o mode=755 tmpfs "$root"
	cd "$root"
	mkdir -p proc sys run tmp dev mnt root home var/log var/lib
	cp -a "$disk/etc" .
	find "$disk" -maxdepth 1 -type l -exec cp -a {} . \;
	for kept in usr nix boot; do mkdir $kept && mount --bind "$disk/$kept" $kept; done
fi
cd "$root"
mount -t proc proc proc
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
for fresh in run tmp dev; do mount -t tmpfs -o mode=755 tmpfs $fresh; done
chmod 1777 tmp
for device in null zero full random urandom tty; do
	touch dev/$device
	mount --bind /dev/$device dev/$device
done
mkdir dev/pts dev/shm
mount -t devpts -o newinstance,ptmxmode=666,gid=5 devpts dev/pts
ln -s pts/ptmx dev/ptmx
ln -s /proc/self/fd dev/fd
for shared in sys sysrq-trigger irq bus; do
	[ ! -e proc/$shared ] || mount --bind -o ro proc/$shared proc/$shared
done
cat /proc/sys/kernel/random/uuid >run/boot_id
mount --bind -o ro run/boot_id proc/sys/kernel/random/boot_id

pivot_root . mnt
cd /
hash -r
umount -l /mnt
nft flush ruleset
exec setpriv --bounding-set=-sys_module,-sys_time,-sys_rawio,-sys_boot,-mknod,-syslog,-wake_alarm,-audit_control,-mac_admin \
	env -i container=sshure PATH=/usr/sbin:/usr/bin "$init"
