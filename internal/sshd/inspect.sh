# shellcheck shell=sh disable=SC2154
# Prints what decides how sshd treats an account, as NUL-terminated triples of
# a tag, a name and a text. It follows listener.sh.
# $1: "openssh" if the server is OpenSSH. $2: an account, or "" for all.

emit() { printf '%s\0%s\0%s\0' "$1" "$2" "$3"; }

newline='
'
groups_matter=''

# dump FILE DEPTH prints a configuration file and those it includes.
dump() {
	if ! text=$(cat -- "$1" 2>/dev/null); then
		emit unreadable "$1" ''
		return
	fi
	emit file "$1" "$text"
	[ "$2" -lt 16 ] || return
	IFS=$newline
	set -f
	for line in $text; do
		case $line in
		\#*) ;;
		*[Ii][Nn][Cc][Ll][Uu][Dd][Ee]*) include "$line" "$2" ;;
		*[Gg][Rr][Oo][Uu][Pp]*) groups_matter=yes ;;
		esac
	done
}

# include LINE DEPTH dumps the files that LINE names, if it is an Include.
include() {
	rest=${1#"${1%%[A-Za-z#]*}"}
	case $rest in
	[Ii][Nn][Cc][Ll][Uu][Dd][Ee][!A-Za-z]*) set -- "${rest#????????}" "$2" ;;
	*) return ;;
	esac
	while [ -n "$1" ]; do
		case $1 in
		[[:space:]]* | =*) pattern='' rest=${1#?} ;;
		\#*) return ;;
		\"*\"*) rest=${1#?} && pattern=${rest%%\"*} rest=${rest#*\"} ;;
		\'*\'*) rest=${1#?} && pattern=${rest%%\'*} rest=${rest#*\'} ;;
		*) pattern=${1%%[[:space:]]*} && rest=${1#"$pattern"} ;;
		esac
		set -- "$rest" "$2"
		case $pattern in
		'') continue ;;
		/*) ;;
		*) pattern=/etc/ssh/$pattern ;;
		esac
		[ ! -d "${pattern%/*}" ] || [ -r "${pattern%/*}" ] || emit unreadable "$pattern" ''
		set +f
		for file in $pattern; do
			[ ! -e "$file" ] || dump "$file" $(($2 + 1))
		done
	done
}

emit session "${SSH_CONNECTION-}" "$HOME"
for mark in /etc/NIXOS /run/current-system /nix/var/nix/profiles/system; do
	[ ! -e $mark ] || emit system '' nixos
done
[ ! -d /etc/dropbear ] || [ ! -e /etc/openwrt_release ] || emit system '' openwrt
if [ "$1" = openssh ]; then
	find_listener
	emit listener "$listener_pid" "$listener_command"
	emit main "$listener_config" ''
	dump "$listener_config" 0
fi

IFS=$newline
set -f
# macOS has no getent, and its id prints the entry of an account.
accounts=$({ getent passwd -- ${2:+"$2"} || { [ -n "$2" ] && id -P -- "$2"; } || cat /etc/passwd; } 2>/dev/null)
# LDAP and the like often do not list their users, but those who came have homes.
if [ -z "$2" ]; then
	set +f
	for home in /home/*; do
		case $newline$accounts in
		*"$newline${home##*/}:"*) ;;
		*) accounts=$accounts$newline$(getent passwd -- "${home##*/}" 2>/dev/null) ;;
		esac
	done
	set -f
fi
for account in $accounts; do
	name=${account%%:*} groups=''
	[ -z "$groups_matter" ] || groups=$(id -Gn -- "$name" 2>/dev/null)
	emit account "$name:*:${account#*:*:}" "$groups"
done
