#!/bin/sh
# The init of a machine without systemd. SIGINT reboots it.
trap 'kill -TERM -1; exit' INT
mkdir -p /run/sshd
/usr/sbin/sshd
[ ! -e /etc/start-cron ] || /usr/sbin/cron
while :; do
	sleep 3600 &
	wait $!
done
