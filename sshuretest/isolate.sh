#!/bin/sh
# The first process of a test host. It lays a throw-away layer over the
# machine's files, says "ready", and reaps orphans until its input ends.
set -eu
scratch=$1 tools=$2 tmp=$3
root=$scratch/root

mount -t tmpfs -o mode=755 scratch "$scratch"
cd "$scratch"
mkdir root root.upper root.work usr.upper usr.work
mount -t overlay -o lowerdir=/,upperdir=root.upper,workdir=root.work root "$root"

usr=/usr
[ ! -d "$tools/debian/usr" ] || usr=$tools/debian/usr:/usr
mount -t overlay -o "lowerdir=$usr,upperdir=usr.upper,workdir=usr.work" usr "$root/usr"
# sshd runs no AuthorizedKeysCommand from a folder that belongs to whoever unpacked the tools.
chown 0:0 "$root/usr/bin" "$root/usr/sbin"

mount -t proc proc "$root/proc"
mount --rbind /dev "$root/dev"
mount -t tmpfs -o mode=755 home "$root/home"
mount -t tmpfs -o mode=700 root "$root/root"
mount -t tmpfs -o mode=755 run "$root/run"
mkdir -p "$root/etc/ssh"
mount -t tmpfs -o mode=755 ssh "$root/etc/ssh"
mkdir -p "$root/run/sshd" "$root/run/lock" "$root/var/empty" "$root/opt/conda" "$root$tmp"
mount --bind "$tmp" "$root$tmp"
[ ! -d "$tools/conda" ] || mount --bind -o ro "$tools/conda" "$root/opt/conda"

cd "$root"
pivot_root . .
umount -l .
cd /
echo ready
exec >/dev/null
cat
