#!/bin/sh
# Fills a new machine's disk, and prints its host key.
#
#   disk.sh TREE DIR INIT
set -eu
tree=$1 dir=$2 init=$3

mkdir "$dir/work" "$dir/root"
cd "$dir/upper"
mkdir -p etc/ssh etc/sudoers.d etc/systemd/system etc/nix
ssh-keygen -q -t ed25519 -N '' -C first -f "$dir/key"
ssh-keygen -q -t ed25519 -N '' -C '' -f etc/ssh/ssh_host_ed25519_key
cat etc/ssh/ssh_host_ed25519_key.pub
echo box >etc/hostname
: >etc/resolv.conf
echo '127.0.0.1 localhost box' >etc/hosts
tr -d - </proc/sys/kernel/random/uuid >etc/machine-id
printf 'substituters =\nbuild-users-group =\nsandbox = false\n' >etc/nix/nix.conf

trust() {
	install -d -m 700 -o "$2" -g "$2" "$1" "$1/.ssh"
	install -m 600 -o "$2" -g "$2" "$dir/key.pub" "$1/.ssh/authorized_keys"
}
trust root 0
cp -p "$tree/etc/passwd" "$tree/etc/group" "$tree/etc/shadow" etc/
uid=1000
for user in deploy plain; do
	echo "$user:x:$uid:$uid::/home/$user:/bin/sh" >>etc/passwd
	echo "$user:x:$uid:" >>etc/group
	echo "$user:*:20000::::::" >>etc/shadow
	trust home/$user $uid
	uid=$((uid + 1))
done
echo 'deploy ALL=(ALL) NOPASSWD: ALL' >etc/sudoers.d/deploy

# At the end of a shutdown systemd waits this long for a console command, which is not its child.
printf '[Manager]\nDefaultTimeoutStopSec=3s\n' >etc/systemd/system.conf

# Work that only slows each boot down.
for unit in getty.target timers.target e2scrub_reap.service ldconfig.service systemd-sysusers.service \
	systemd-journal-catalog-update.service systemd-journal-flush.service systemd-update-utmp.service \
	systemd-update-utmp-runlevel.service systemd-update-done.service user@.service user-runtime-dir@.service \
	dev-hugepages.mount modprobe@.service nix-daemon.service nix-daemon.socket; do
	ln -s /dev/null "etc/systemd/system/$unit"
done

if [ "$init" != systemd ]; then
	mkdir -p usr/sbin
	printf '#!/bin/sh\nkill -INT 1\n' >usr/sbin/reboot
	chmod +x usr/sbin/reboot
fi
[ "$init" != cron ] || touch etc/start-cron
