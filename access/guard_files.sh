# shellcheck shell=sh
# Saves the watched paths and puts them back. The file "watch" has a line
# "KIND PATH" for each. Path number N is copied to saved/N, and described in
# saved/N.sum; "saved/list" has the lines "N KIND PATH".

MAX_SAVED_KIB=1048576

exists() { [ -e "$1" ] || [ -L "$1" ]; }

is_folder() { [ -d "$1" ] && [ ! -L "$1" ]; }

# describe prints a checksum of a path's content, modes and owners.
describe() (
	export LC_ALL=C
	if is_folder "$1"; then
		cd "$1" && find . -exec stat -c '%N %f %u %g' {} + -type f -exec sha256sum {} + | sort | sha256sum
	elif [ -L "$1" ]; then
		readlink "$1"
	elif [ -f "$1" ]; then
		stat -c '%f %u %g' "$1" && sha256sum <"$1"
	fi 2>/dev/null
)

# account prints a checksum of what the host's files say of the login's account.
account() {
	{ grep -h "^$ACCOUNT:" /etc/passwd /etc/shadow; grep -E "[:,]$ACCOUNT(,|\$)" /etc/group | cut -d: -f1; } 2>/dev/null | sha256sum
}

save_path() {
	case $DIR/ in "${2%/}"/*) fail "$2 holds the guard's own files, so it cannot be watched" ;; esac
	count=$((count + 1))
	if exists "$2"; then
		if is_folder "$2" || [ "$1" = file ]; then
			total=$((total + $(du -skx "$2" | cut -f1)))
			[ "$total" -le $MAX_SAVED_KIB ] || fail "with $2 the watched paths hold more than 1 GiB"
		fi
		cp -a "$2" "saved/$count" || fail "cannot save a copy of $2"
	fi
	describe "$2" >"saved/$count.sum"
	readlink -f "${2%/*}/" >"saved/$count.parent" || echo "${2%/*}" >"saved/$count.parent"
	echo "$count $1 $2" >>saved/list || fail "cannot write to $DIR"
	parent=$2
	while parent=${parent%/*} && [ -n "$parent" ]; do
		! is_folder "$parent" || readlink -f "$parent"
	done >>saved/parents
}

save_paths() {
	count=0 total=0
	mkdir saved && : >saved/list && : >saved/parents || exit
	while IFS= read -r line; do
		kind=${line%% *} path=${line#* }
		case $kind:$path in
		sshd:* | extra:* | accounts:*) is_root || continue ;;
		keys:*) [ -r "$path" ] || [ ! -e "$path" ] || continue ;;
		*:\~/*) path=$LOGIN_HOME/${path#??} ;;
		esac
		case $kind in extra | accounts) exists "$path" || continue ;; esac
		[ ! -L "${path%/*}" ] || save_path "$kind" "${path%/*}"
		save_path "$kind" "$path"
		# A change reaches the file behind a link as easily as the link.
		[ ! -L "$path" ] || ! target=$(readlink -f "$path") || save_path "$kind" "$target"
	done <watch
	account >saved/account
	# sshd ignores keys below a folder that others can write to.
	sort -u saved/parents | tr '\n' '\0' | xargs -0 -r stat -c '%a %u:%g %n' >saved/modes
}

differs() { [ "$(describe "$2")" != "$(cat "saved/$1.sum")" ]; }

# changed KIND succeeds if a path of that kind is not as it was saved.
changed() {
	while read -r number kind path; do
		[ "$kind" = "$1" ] && differs "$number" "$path" && return
	done <saved/list
	return 1
}

# go_to FOLDER fails if a link now leads elsewhere. The owner of a watched folder
# may swap links under root, but not the folder that root stands in.
go_to() { cd -P "$1" && [ "$PWD" = "$1" ]; }

# put_back SAVED ./NAME touches only what differs, and replaces each file in one rename.
put_back() (
	if ! exists "$1"; then
		rm -rf "$2"
	elif is_folder "$1"; then
		is_folder "$2" || { rm -f "$2" && mkdir "$2"; } || exit
		folder=${PWD%/}${2#.}
		set_mode "$(stat -c %a "$1")" "$(stat -c %u:%g "$1")" "$folder"
		go_to "$folder" || exit
		for entry in ./* ./.[!.]* ./..?*; do
			exists "$1/$entry" || ! exists "$entry" || rm -rf "$entry"
		done
		for entry in "$1"/* "$1"/.[!.]* "$1"/..?*; do
			! exists "$entry" || put_back "$entry" "./${entry##*/}"
		done
	elif ! exists "$2" || [ "$(describe "$1")" != "$(describe "$2")" ]; then
		! is_folder "$2" || rm -rf "$2"
		# mv would follow a link to a folder.
		[ ! -d "$2" ] || rm -f "$2"
		new=./.sshure-$ID
		# A hard link needs no free space. A mounted file, or one on a file
		# system without modes, can only be written in place.
		{ cp -aT --remove-destination "$1" "$new" || ln -fn "$1" "$new"; } && mv -f "$new" "$2" && exit
		rm -f "$new"
		[ -f "$1" ] && [ ! -L "$2" ] || exit
		if [ -O . ]; then cat "$1" >"$2"; else dd if="$1" of="$2" oflag=nofollow; fi
	fi
)

# set_mode MODE OWNER FOLDER. Only root can enter a folder whatever its mode.
set_mode() (
	[ "$(stat -c '%a %u:%g' "$3")" != "$1 $2" ] || exit 0
	! is_root || { go_to "$3" && set -- "$1" "$2" .; } || exit
	chown "$2" "$3"
	chmod "$1" "$3"
)

restore_paths() {
	stubborn=
	# Packages add accounts, so these files go back only for the login's own sake.
	[ "$(account)" = "$(cat saved/account)" ] || mark account.changed
	while read -r mode owner path; do
		# What has taken a folder's place may be a link to someone else's.
		is_folder "$path" || { rm -f "$path" && mkdir "$path"; } || continue
		set_mode "$mode" "$owner" "$path"
	done <saved/modes
	while read -r number kind path; do
		[ "$kind" != accounts ] || [ -e account.changed ] || continue
		differs "$number" "$path" || continue
		mark "restored.$kind"
		# A link above the path may have moved, as on NixOS, to files that are not ours.
		(go_to "$(cat "saved/$number.parent")" && put_back "$DIR/saved/$number" "./${path##*/}")
		! differs "$number" "$path" || stubborn="$stubborn $number "
	done <saved/list
}

# report_paths names what restore_paths could not put back, and nothing has since.
report_paths() {
	while read -r number _ path; do
		case $stubborn in *" $number "*) ;; *) continue ;; esac
		! differs "$number" "$path" || problem "$path could not be put back; its copy is $DIR/saved/$number"
	done <saved/list
}

# flush_paths makes a change to the watched paths, or near them, outlast a power cut.
flush_paths() {
	cut -d' ' -f3- saved/modes | while read -r path; do
		[ ! -d "$path" ] || printf '%s\0' "$path"
	done | xargs -0 stat -c '%d %n' "$DIR" / | sort -u -k1,1 | while read -r _ path; do
		sync -f "$path" 2>/dev/null || sync
	done
}
