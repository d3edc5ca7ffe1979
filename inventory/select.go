package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sshure/sshure"
)

// maxHops bounds a host's jump hosts with theirs, and so ends a circle of them.
const maxHops = 32

// Select returns the hosts that patterns name, each once and in the order named.
// A pattern is "all", a host, a group, a range or a glob. With ! in front it
// leaves those hosts out, and with & it keeps only those. No pattern means all.
//
// A pattern that matches nothing is an error, and so is a selected host with a
// value that cannot be used, such as an Ansible template.
func (inv *Inventory) Select(patterns ...string) ([]sshure.Host, error) {
	var (
		chosen  []*entry
		named   bool
		leftOut = map[*entry]bool{}
		r       ranges
	)
	for _, pattern := range patterns {
		exclude, intersect := strings.HasPrefix(pattern, "!"), strings.HasPrefix(pattern, "&")
		if exclude || intersect {
			pattern = pattern[1:]
		}
		found, err := inv.match(pattern, &r)
		switch {
		case err != nil:
			return nil, err
		case exclude:
			maps.Copy(leftOut, setOf(found))
		case intersect:
			keep := setOf(found)
			for _, e := range inv.entries {
				leftOut[e] = leftOut[e] || !keep[e]
			}
		case !slices.ContainsFunc(found, func(e *entry) bool { return e.notSSH == nil }):
			return nil, found[0].notSSH
		default:
			chosen, named = append(chosen, found...), true
		}
	}
	if !named {
		chosen = inv.entries
	}
	hosts := make([]sshure.Host, 0, min(len(chosen), len(inv.entries)))
	for _, e := range chosen {
		if leftOut[e] || e.notSSH != nil {
			continue
		}
		leftOut[e] = true
		host, err := inv.resolve(e, new(int))
		if err != nil {
			return nil, err
		}
		hosts = append(hosts, host)
	}
	switch {
	case len(hosts) > 0:
		return hosts, nil
	case len(patterns) == 0:
		return nil, errors.New("the inventory lists no hosts")
	}
	return nil, fmt.Errorf("%q leaves no host of the inventory", strings.Join(patterns, " "))
}

func setOf(entries []*entry) map[*entry]bool {
	set := make(map[*entry]bool, len(entries))
	for _, e := range entries {
		set[e] = true
	}
	return set
}

// ansiblePattern matches patterns that are joined as Ansible joins them.
var ansiblePattern = regexp.MustCompile(`^[^[]*(,|:[!&])`)

// match returns at least one host, or an error.
func (inv *Inventory) match(pattern string, r *ranges) ([]*entry, error) {
	found, err := inv.exact(pattern)
	if found != nil || err != nil {
		return found, err
	}
	names, err := r.expand(pattern)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		some, err := inv.exact(name)
		if err != nil {
			return nil, err
		}
		if strings.ContainsAny(name, "*?") {
			some = inv.glob(name)
		}
		found = append(found, some...)
	}
	if len(found) == 0 && ansiblePattern.MatchString(pattern) {
		return nil, fmt.Errorf("%q matches no host of the inventory; several patterns are several arguments, as in: web db '!web3'", pattern)
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("%q matches no host of the inventory", pattern)
	}
	return found, nil
}

// exact returns the host or the members of the group called name.
func (inv *Inventory) exact(name string) ([]*entry, error) {
	host, group := inv.byName[name], inv.groups[name]
	if only, ok := strings.CutPrefix(name, "host:"); ok && host == nil {
		host = inv.byName[only]
	} else if only, ok := strings.CutPrefix(name, "group:"); ok {
		group = inv.groups[only]
	}
	switch {
	case name == "all":
		return inv.entries, nil
	case host == nil:
		return group, nil
	case slices.ContainsFunc(group, func(e *entry) bool { return e != host }):
		return nil, fmt.Errorf("%q is both a host and a group: write host:%[1]s or group:%[1]s", name)
	}
	return []*entry{host}, nil
}

// glob matches groups only if no host matches, so that web* does not bring in
// every member of a group "webapp" unasked.
func (inv *Inventory) glob(pattern string) (found []*entry) {
	matches := func(name string) bool {
		ok, _ := path.Match(pattern, name) // A malformed pattern matches nothing.
		return ok || pattern == "*"
	}
	for _, e := range inv.entries {
		if matches(e.host.Name) || inv.byName[e.host.Alias] == e && matches(e.host.Alias) {
			found = append(found, e)
		}
	}
	if found != nil {
		return found
	}
	for _, group := range slices.Sorted(maps.Keys(inv.groups)) {
		if matches(group) {
			found = append(found, inv.groups[group]...)
		}
	}
	return found
}

// resolve returns e's host. A jump host that the inventory lists brings its own
// address, keys and password. taken counts the hops.
func (inv *Inventory) resolve(e *entry, taken *int) (sshure.Host, error) {
	host := e.host
	if err := cmp.Or(e.notSSH, e.firstFault()); err != nil || !e.localJump {
		return host, err
	}
	hops := strings.Split(host.Jump, ",")
	if !slices.ContainsFunc(hops, func(hop string) bool { return inv.byName[hop] != nil }) {
		return host, nil
	}
	host.Jump = ""
	for _, hop := range hops {
		via, listed := sshure.Host{Name: hop}, inv.byName[hop]
		if listed == e {
			break // A jump in defaults also lands on the jump host itself.
		}
		if *taken++; *taken > maxHops {
			return host, errorAt(e.at, "the jump hosts of %s lead in a circle, or are more than the limit of %d", host.Name, maxHops)
		}
		if listed != nil {
			var err error
			if via, err = inv.resolve(listed, taken); err != nil {
				return host, err
			}
		}
		if host.Via != nil {
			via.Jump, via.Via = "", host.Via
		}
		host.Via = &via
	}
	return host, nil
}
