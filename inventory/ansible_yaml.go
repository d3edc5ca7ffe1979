package inventory

import (
	"maps"
	"slices"
)

func isAnsible(root node) bool {
	return slices.ContainsFunc(root.pairs(), func(p pair) bool { return isAnsibleGroup(p.value) })
}

// isAnsibleGroup knows a group of the YAML format, and one of the JSON format,
// which may be a bare list of names.
func isAnsibleGroup(n node) bool {
	if n.isList() {
		return !slices.ContainsFunc(n.items(), node.isMap)
	}
	return slices.ContainsFunc(n.pairs(), func(p pair) bool {
		return p.name == "hosts" || p.name == "children" || p.name == "vars"
	})
}

// readYAML reads Ansible's YAML and its JSON. They differ in that the first has
// mappings of hosts and children where the second has lists and _meta.
func (a *ansible) readYAML(root node) error {
	var r reader
	for _, p := range lastOfEach(root.pairs()) {
		if p.name != "_meta" {
			a.readGroup(&r, p)
		}
	}
	for _, p := range r.mapping(root.get("_meta").get("hostvars"), "hostvars") {
		if h := a.hosts[p.name]; h != nil {
			maps.Copy(h.vars, readVariables(&r, p.value, p.name))
		}
	}
	return r.err
}

func (a *ansible) readGroup(r *reader, group pair) *ansibleGroup {
	g := a.group(group.name, group.key.at())
	if group.value.isList() {
		a.readHosts(r, group.value, g)
		return g
	}
	for _, p := range lastOfEach(r.mapping(group.value, "the group "+g.name)) {
		switch p.name {
		case "hosts":
			a.readHosts(r, p.value, g)
		case "vars":
			r.keep(g.setVars(readVariables(r, p.value, "vars")))
		case "children":
			for _, child := range members(r, p.value) {
				child := a.readGroup(r, child)
				child.parents = append(child.parents, g)
			}
		default:
			a.inv.warn(p.key.errorf("%q is left out, as Ansible leaves it: a group has only hosts, vars and children", p.name))
		}
	}
	return g
}

func (a *ansible) readHosts(r *reader, hosts node, g *ansibleGroup) {
	for _, p := range members(r, hosts) {
		if hosts.isList() {
			a.addHost(p.name, p.key.at(), g)
			r.keep(a.checkSize(p.key.at(), len(a.order)))
		} else {
			r.keep(a.addPattern(p.name, p.key.at(), g, readVariables(r, p.value, p.name)))
		}
		if r.err != nil {
			return
		}
	}
}

// members returns the entries of a mapping, or names as entries without values.
func members(r *reader, n node) (pairs []pair) {
	if n.isMap() {
		return lastOfEach(n.pairs())
	}
	for _, item := range n.items() {
		pairs = append(pairs, pair{name: r.text(item, "a name in this list"), key: item})
	}
	return pairs
}

// lastOfEach gives a key that is written twice its last value, as Ansible does.
func lastOfEach(pairs []pair) []pair {
	places := make(map[string]int, len(pairs))
	kept := pairs[:0]
	for _, p := range pairs {
		if i, twice := places[p.name]; twice {
			kept[i] = p
		} else {
			places[p.name], kept = len(kept), append(kept, p)
		}
	}
	return kept
}

func readVariables(r *reader, n node, what string) variables {
	vars := variables{}
	for _, p := range r.mapping(n, what) {
		vars.set(p.name, yamlValue(p.value, p.key))
	}
	return vars
}

func yamlValue(n, key node) variable {
	at := key.at()
	switch unsafe := n.get("__ansible_unsafe"); {
	case n.isNull():
		return variable{at: at}
	case n.raw.Tag == "!vault" || !n.get("__ansible_vault").isNull():
		return variable{at: at, unusable: "is encrypted with ansible-vault, which sshure does not open"}
	case !unsafe.isNull():
		return variable{at: at, text: unsafe.raw.Value}
	case n.isMap() || n.isList():
		return variable{at: at, unusable: "must be a single value"}
	case n.raw.Tag == "!unsafe":
		return variable{at: at, text: n.raw.Value}
	}
	return templated(n.raw.Value, at)
}
