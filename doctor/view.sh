# shellcheck shell=sh
# Prints what sshd would find for an account, as NUL-terminated triples of a
# tag, a name and a text. It changes nothing, and prints no password hash.
# $1: the account, or "" for nothing but the files' text. $2: its home.
# $3: its shell. The rest: files that sshd reads.

emit() { printf '%s\0%s\0%s\0' "$1" "$2" "$3"; }
resolve() { readlink -f -- "$1" 2>/dev/null || printf '%s\n' "$1"; }
dump() { [ -f "$1" ] && [ -r "$1" ] && emit file "$1" "$(head -c 4194304 "$1" | tr -d '\0')"; }

user=$1 home=$2 shell=${3:-/bin/sh}
shift 3

emit zone '' "$(date +%z)"
if [ -z "$user" ]; then
	for file; do dump "$file" || emit missing "$file" ''; done
	exit
fi

emit groups '' "$(id -G -- "$user" 2>/dev/null)"
emit group '' "$(id -gn -- "$user" 2>/dev/null)"
emit home "$(resolve "$home")" ''
if [ ! -f "$shell" ] || [ ! -x "$shell" ]; then
	emit shell missing ''
elif [ -r /etc/shells ] && ! grep -qxF -- "$shell" /etc/shells; then
	emit shell unlisted ''
fi
[ ! -r /etc/shadow ] || while IFS=: read -r name hash _ _ _ _ _ expires _; do
	[ "$name" = "$user" ] || continue
	case $hash in
	\!*) emit shadow locked "$expires" ;;
	\** | '') emit shadow none "$expires" ;;
	*) emit shadow set "$expires" ;;
	esac
done </etc/shadow

for file; do
	# Of a file that is out of sight, the folders above can still be judged.
	seen=$file
	while [ ! -e "$seen" ] && [ -n "${seen%/*}" ]; do seen=${seen%/*}; done
	if dump "$file"; then
		:
	elif [ -f "$file" ] || { [ -d "$seen" ] && [ ! -x "$seen" ]; }; then
		emit hidden "$file" ''
	else
		emit missing "$file" ''
	fi
	seen=$(resolve "$seen")
	while [ -n "$seen" ]; do
		emit mode "$seen" "$(ls -ldn -- "$seen" 2>/dev/null)"
		seen=${seen%/*}
	done
done
