#!/bin/sh
# Becomes a Docker daemon. It runs inside a test host, in network and cgroup
# namespaces of its own, because dockerd rearranges both.
set -eu
socket=$1

ip link set lo up
mount -t sysfs -o ro sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir -p /var/lib/docker /etc/docker
mount -t tmpfs docker /var/lib/docker
echo '{}' >/etc/docker/daemon.json
exec dockerd --host "unix://$socket" --pidfile /run/docker.pid --storage-driver vfs \
	--iptables=false --ip6tables=false --bridge=none --ip-forward=false --ip-masq=false \
	--cgroup-parent "/$2" >/run/docker.log 2>&1
