# shellcheck shell=sh
# Makes $1 machines of one sshd: node1 and so on. Each is an account with uid 0
# and the key $2, whose commands run in namespaces of its own. There it has its
# name, its boot id, and a layer over each folder that the verbs write to.

script() { rm -f "$1" && { echo '#!/bin/sh' && cat; } >"$1" && chmod +x "$1"; }

script /usr/sbin/enter <<'END'
export CONNECTION=$PPID
exec nsenter --mount="/run/machines/$USER.mount" --uts="/run/machines/$USER.uts" --wdns="$HOME" /bin/sh "$@"
END
script /usr/sbin/reboot <<'END'
cat /proc/sys/kernel/random/uuid >/proc/sys/kernel/random/boot_id
kill "$CONNECTION"
END

mkdir -p /run/machines /machines /boot
mount -t tmpfs machines /run/machines
mount -t tmpfs machines /machines
cp -a /nix /machines/nix
for name in $(seq -f node%.0f "$1"); do
	mkdir -p "/home/$name/.ssh" "/machines/$name" && cd "/machines/$name" && mkdir nix work run lib
	printf %s "$2" >"/home/$name/.ssh/authorized_keys"
	echo "$name:x:0:0::/home/$name:/usr/sbin/enter" >>/etc/passwd
	echo "$name:*:19000:0:99999:7:::" >>/etc/shadow
	cp -a /run/current-system /run/sshd run/
	echo first >boot_id
	touch "/run/machines/$name.mount" "/run/machines/$name.uts"
	# shellcheck disable=SC2016 # for the inner shell
	unshare --mount="/run/machines/$name.mount" --uts="/run/machines/$name.uts" busybox sh -ec '
		hostname "$0"
		umount -l /run/machines
		mount -t overlay -o lowerdir=/machines/nix,upperdir=nix,workdir=work nix /nix
		mount --bind boot_id /proc/sys/kernel/random/boot_id
		mount --bind run /run
		mount --bind lib /var/lib' "$name"
done
