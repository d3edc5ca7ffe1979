# shellcheck shell=sh disable=SC2034

# find_listener looks among this shell's ancestors for the sshd that accepted
# the login. It sets listener_pid and listener_command, which stay empty if that
# process is hidden or each connection starts its own, and listener_config.
find_listener() {
	listener_pid='' listener_command='' listener_config=''
	ancestor=$PPID nearest=''
	while [ "$ancestor" -gt 0 ] 2>/dev/null; do
		if [ -r "/proc/$ancestor/stat" ]; then
			read -r line <"/proc/$ancestor/stat"
			name=${line#*\(} parent=${line##*\) ? }
			name=${name%\)*} parent=${parent%% *}
		else
			line=$(ps -o ppid= -o comm= -p "$ancestor" 2>/dev/null) || break
			line=${line#"${line%%[0-9]*}"}
			name=${line#* } parent=${line%% *}
		fi
		case $name in
		*sshd*) nearest=$ancestor ;;
		*) [ -z "$nearest" ] || break ;;
		esac
		ancestor=$parent
	done
	if [ -n "$nearest" ]; then
		# Since 8.2 the title is one string, which needs no program to read it.
		line=''
		{ read -r line <"/proc/$nearest/cmdline"; } 2>/dev/null
		case $line in
		*' [listener] '*) ;;
		*) line=$({ tr '\0' ' ' <"/proc/$nearest/cmdline" || ps -ww -o args= -p "$nearest"; } 2>/dev/null) ;;
		esac
		line=${line#*sshd: }
		case ${line%% *} in
		sshd | */sshd) listener_pid=$nearest listener_command=${line%% \[listener\]*} ;;
		esac
	fi

	# The title joins the arguments with spaces, so a path ends at the next flag.
	set -f
	taking=''
	for word in $listener_command; do
		case $word in
		-*) taking='' ;;
		*) [ -z "$taking" ] || listener_config=${listener_config:+$listener_config }$word ;;
		esac
		case $word in
		-*f*)
			case ${word%%f*} in
			-*[!46DdeiqR]*) ;;
			*) taking=yes listener_config=${word#*f} ;;
			esac
			;;
		esac
	done
	set +f
	case $listener_config in
	/*) ;;
	?*) listener_config=/proc/$listener_pid/cwd/$listener_config ;;
	*)
		for listener_config in "${listener_command%%/sbin/sshd*}/etc/ssh/sshd_config" "${listener_command%%/sbin/sshd*}/etc/sshd_config" /etc/ssh/sshd_config; do
			case $listener_config in
			/usr/etc/*) [ -e /etc/ssh/sshd_config ] || [ ! -e "$listener_config" ] || break ;;
			/*) [ ! -e "$listener_config" ] || break ;;
			esac
		done
		;;
	esac
}
