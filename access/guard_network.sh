# shellcheck shell=sh
# Saves the address that the login came to, and the routes back to where it came
# from. Other addresses and routes are left alone, since they may move on purpose.

# way_back prints the gateway and the device for the controller.
way_back() { ip route get "$CLIENT" 2>/dev/null | grep -oE '(via|dev) [^ ]+'; }

# own_address prints the device and the network of the login's address.
own_address() {
	ip -o address show to "$ADDRESS" 2>/dev/null | while read -r _ device _ network _; do echo "$device $network"; done
}

family() { case $CLIENT in *:*) echo -6 ;; *) echo -4 ;; esac; }

routes() { ip "$(family)" route show match "$CLIENT" 2>/dev/null | sed 's/ expires [^ ]*//'; }

each_route() {
	# shellcheck disable=SC2086 # the words of a route
	while read -r route; do ip "$(family)" route "$1" $route; done
}

save_network() {
	is_root && has ip && [ -n "$ADDRESS" ] || return 0
	own_address >saved/address
	way_back >saved/way
	routes >saved/routes
}

restore_network() {
	[ -s saved/address ] || return 0
	[ "$(way_back)" != "$(cat saved/way)" ] || [ -z "$(own_address)" ] || return 0
	read -r device network <saved/address
	ip -o link show up | grep -qE "^[0-9]+: ${device}[:@]" || ip link set "$device" up
	[ -n "$(own_address)" ] || ip address add "$network" dev "$device"
	routes | grep -vxFf saved/routes | each_route delete
	# A route by a gateway needs the one to that gateway first.
	{ grep -v ' via ' saved/routes; grep ' via ' saved/routes; } | each_route replace
}
