# shellcheck shell=sh
# Saves the packet filter's live rules and puts them back.

# rules TOOL prints the rules without dates and counters.
rules() {
	case $1 in
	nft) nft --stateless list ruleset ;;
	*) "$1-save" | sed '/^#/d; s/ \[[0-9]*:[0-9]*\]$/ [0:0]/' ;;
	esac 2>/dev/null
}

save_firewall() {
	is_root || return 0
	for tool in iptables ip6tables nft; do
		{ has "$tool" && rules "$tool" >"saved/$tool"; } || rm -f "saved/$tool"
	done
	enabled_firewalls >saved/firewalls
}

enabled_firewalls() {
	has_systemd || return 0
	for unit in firewalld iptables netfilter-persistent nftables ufw; do
		set -- /etc/systemd/system/*.wants/$unit.service
		[ ! -L "$1" ] || echo $unit
	done
}

# disable_new_firewalls keeps a firewall that the change has enabled from the next boot.
disable_new_firewalls() {
	[ -e saved/firewalls ] || return 0
	enabled_firewalls | while read -r unit; do
		grep -qx "$unit" saved/firewalls || { mark restored.extra && timeout 60 systemctl disable --now "$unit"; }
	done
}

# assume_rules stands in for what a tool that the change has installed would have saved.
assume_rules() {
	[ -e saved/firewalls ] && [ ! -e saved/nft ] || return 0
	if [ ! -e saved/iptables ]; then
		for tool in iptables ip6tables nft; do ! has $tool || : >saved/$tool; done
	elif has nft; then
		# The other families may hold the rules of iptables.
		nft flush ruleset inet
	fi
}

# restore_firewall takes iptables first, since nft cannot load every rule that
# iptables makes. Each loads a table whole or not at all.
restore_firewall() {
	assume_rules
	for tool in iptables ip6tables nft; do
		[ -e "saved/$tool" ] || continue
		[ "$(rules $tool)" != "$(cat "saved/$tool")" ] || continue
		if [ $tool = nft ]; then
			{ echo flush ruleset && cat saved/nft; } | nft -f -
		else
			{ empty_tables $tool && cat "saved/$tool"; } | "$tool-restore"
		fi || problem "the $tool rules could not be put back; their copy is $DIR/saved/$tool"
	done
}

# empty_tables prints, open and empty, each table that is new since the rules
# were saved: iptables-restore leaves alone a table it is not given.
empty_tables() {
	rules "$1" | while read -r line; do
		case $line in
		\**) grep -qxF -e "$line" "saved/$1" && new= || new=yes ;;
		:*' DROP '*) line="${line%% *} ACCEPT [0:0]" ;;
		-* | :*' - '*) continue ;;
		esac
		[ -z "$new" ] || printf '%s\n' "$line"
	done
}
