#!/bin/sh
# Lists a file or tree.
#
#   list.sh PURPOSE COMPRESS ROOT [./NAME...]
#
# Names limit the listing to those entries of ROOT. The output is a header of
# NUL-terminated fields, then "MODE SIZE MTIME UID GID NAME//" and a line break
# for each entry, since no name holds two slashes. A link's target follows later,
# as "> NAME//", a line break, the target, a line break and a NUL. If
# COMPRESS is "true", ROOT is a folder and the host has gzip, it compresses what
# follows the header.
#
# The status is 3 if ROOT cannot be reached, 4 if a program is missing, and 1 if
# some of the tree could not be read.
purpose=$1 compress=$2 root=$3 follow=
shift 3
export LC_ALL=C
for program in find tar; do
	command -v $program >/dev/null || { echo $program >&2 && exit 4; }
done

case $(find /dev/null --version 2>/dev/null) in *"GNU findutils"*) flavor=findutils ;; *) flavor= ;; esac
if [ "$flavor" ]; then
	# Starting programs is most of what a small tree costs. To be read, it needs only GNU's find.
	case $purpose in
	read) flavor=gnu ;;
	*) case $(tar --version 2>/dev/null) in *"GNU tar"*) flavor=gnu ;; esac ;;
	esac
	# Other transfers' stages are private, and come and go.
	c='[A-Z2-7][A-Z2-7][A-Z2-7][A-Z2-7]'
	show() { find "$@" -printf '%M %s %T@ %U %G %p//\n' -type l -printf '> %p//\n%l\n\0' -o -name ".sshure-$c$c$c$c" -prune; }
else
	if stat -c %A / >/dev/null 2>&1; then
		flavor=stat
		describe() { find "$@" -exec stat $follow -c '%A %s %Y %u %g %n//' {} +; }
	elif stat -f %Sp / >/dev/null 2>&1; then
		flavor=stat
		describe() { find "$@" -exec stat $follow -f '%Sp %z %m %u %g %N//' {} +; }
	else
		# Only the kinds are known. Folders come first, as in any listing.
		flavor=bare
		describe() {
			find "$@" -type d -exec printf 'drwx------ - - 0 0 %s//\n' {} + &&
				find "$@" -type f -exec printf 'frw------- - - 0 0 %s//\n' {} + &&
				find "$@" -type l -exec printf 'lrwxrwxrwx - - 0 0 %s//\n' {} + &&
				find "$@" ! -type d ! -type f ! -type l -exec printf 'prw------- - - 0 0 %s//\n' {} +
		}
	fi
	show() {
		describe "$@"
		status=$?
		# shellcheck disable=SC2016 # for the inner shell
		find "$@" -type l -exec sh -c 'for l; do printf "> %s//\n" "$l"; readlink "$l" || exit; printf "\0"; done' sh {} + && return $status
	}
fi

list() {
	if [ "$root" != . ]; then
		follow=-L
		[ ! -e "$root" ] || show -H "$root" -prune
	elif [ $# = 0 ]; then
		show .
	else
		show . -prune
		for name; do
			shift
			if [ -e "$name" ] || [ -h "$name" ]; then set -- "$@" "$name"; fi
		done
		[ $# = 0 ] || show "$@"
	fi
}

command -v gzip >/dev/null || compress=false
# sudo changes $HOME, and a start-up file may have changed the folder.
case $SUDO_USER in '' | *[!A-Za-z0-9._-]*) ;; *) eval "HOME=~$SUDO_USER" ;; esac
now='' uid=''
[ "$purpose $flavor" = "read gnu" ] || now=$(date +%s) uid=$(id -u)
printf '%s\0' "$flavor" "$compress" "$now" "$uid" "$(cd "$HOME" 2>/dev/null || :; pwd -P)"
if [ -d "$root" ]; then
	cd -P "$root" 2>/dev/null || { echo "$root: Permission denied" >&2 && exit 3; }
	root=.
	printf %s "$PWD"
elif [ ! -e "$root" ]; then
	# Tell a missing file from one behind a closed door.
	parent=$root
	until [ -e "$parent" ]; do parent=${parent%/*} parent=${parent:-/}; done
	[ -d "$parent" ] || { echo "$parent: Not a directory" >&2 && exit 3; }
	[ -x "$parent" ] || { echo "$parent: Permission denied" >&2 && exit 3; }
fi
printf '\0'

if [ "$compress" = true ] && [ "$root" = . ]; then
	# A pipeline's status is its last command's, so the first one's goes around.
	exec 3>&1
	exit "$({ { list "$@"; echo $? >&4; } | gzip -1 >&3; } 4>&1)"
fi
list "$@"
