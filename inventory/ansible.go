package inventory

import (
	"cmp"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/sshconfig"
)

// maxGroupDepth bounds the nesting of groups.
const maxGroupDepth = 1000

// ansible is the groups and hosts of Ansible files, before variables are applied.
type ansible struct {
	*loader
	sources []string // the paths given to Load that its files come from
	dirs    []string // where group_vars and host_vars may be
	groups  map[string]*ansibleGroup
	hosts   map[string]*ansibleHost
	order   []*ansibleHost
	warned  map[sshconfig.Origin]bool
	keys    map[[2]string]func() (ssh.Signer, error) // by their text and passphrase
}

type ansibleGroup struct {
	name     string
	at       sshconfig.Origin
	vars     variables
	priority int
	parents  []*ansibleGroup
	depth    int // the longest way up to "all"; 0 until measured
	// measuring is set once its depth is asked for, which shows a circle.
	measuring bool
}

type ansibleHost struct {
	name   string
	at     sshconfig.Origin
	vars   variables
	groups []*ansibleGroup
}

// startAnsible returns the model that a file in dir adds to.
func (l *loader) startAnsible(dir string) *ansible {
	if l.ansible == nil {
		l.ansible = &ansible{
			loader: l, groups: map[string]*ansibleGroup{}, hosts: map[string]*ansibleHost{},
			warned: map[sshconfig.Origin]bool{}, keys: map[[2]string]func() (ssh.Signer, error){},
		}
		l.ansible.group("all", sshconfig.Origin{})
		l.ansible.group("ungrouped", sshconfig.Origin{})
	}
	l.ansible.sources = slices.Compact(append(l.ansible.sources, l.source))
	if dir != "" {
		l.ansible.dirs = append(slices.DeleteFunc(l.ansible.dirs, func(d string) bool { return d == dir }), dir)
	}
	return l.ansible
}

func (a *ansible) group(name string, at sshconfig.Origin) *ansibleGroup {
	if a.groups[name] == nil {
		a.groups[name] = &ansibleGroup{name: name, at: at, priority: 1, vars: variables{}}
	}
	return a.groups[name]
}

// setVars sets variables that an inventory file gives the group.
func (g *ansibleGroup) setVars(vars variables) error {
	maps.Copy(g.vars, vars)
	if v, ok := vars[varPriority]; ok {
		var err error
		if g.priority, err = strconv.Atoi(v.text); err != nil {
			return errorAt(v.at, "%s must be a whole number", varPriority)
		}
	}
	return nil
}

func (a *ansible) addHost(name string, at sshconfig.Origin, g *ansibleGroup) *ansibleHost {
	h := a.hosts[name]
	if h == nil {
		h = &ansibleHost{name: name, at: at, vars: variables{}}
		a.hosts[name], a.order = h, append(a.order, h)
	}
	h.groups = append(h.groups, g)
	return h
}

var withPort = regexp.MustCompile(`^((?:[^:\[\]]|\[[^\]]*\])+):(\d+)$`)

// addPattern adds the hosts of a pattern, which may have ranges and a port.
func (a *ansible) addPattern(pattern string, at sshconfig.Origin, g *ansibleGroup, vars variables) error {
	var port string
	if m := withPort.FindStringSubmatch(pattern); m != nil {
		if host, _, err := net.SplitHostPort(pattern); err == nil && net.ParseIP(host) != nil {
			m[1] = host
		}
		pattern, port = m[1], m[2]
	}
	names, err := a.ranges.expand(pattern)
	if err != nil {
		return errorAt(at, "%v", err)
	}
	for _, name := range names {
		// Ansible takes a port only from a host's first mention.
		first := a.hosts[name] == nil
		h := a.addHost(name, at, g)
		if first && port != "" {
			h.vars["ansible_port"] = &variable{text: port, at: at}
		}
		maps.Copy(h.vars, vars)
	}
	return a.checkSize(at, len(a.order))
}

// measure sets the depth of g and of the groups above it.
func (g *ansibleGroup) measure(below int) error {
	if g.depth > 0 || g.name == "all" && g.parents == nil {
		return nil
	}
	if g.measuring {
		return errorAt(g.at, "the group %q is among its own children", g.name)
	}
	g.measuring = true
	depth := 1
	for _, parent := range g.parents {
		if below < maxGroupDepth {
			if err := parent.measure(below + 1); err != nil {
				return err
			}
		}
		depth = max(depth, parent.depth+1)
	}
	if below+depth > maxGroupDepth {
		return errorAt(g.at, "groups are nested deeper than the limit of %d, at %q", maxGroupDepth, g.name)
	}
	g.depth = depth
	return nil
}

// lineage returns every group of h but "all", from the weakest to the strongest.
func (a *ansible) lineage(h *ansibleHost) []*ansibleGroup {
	seen := map[*ansibleGroup]bool{a.groups["all"]: true, a.groups["ungrouped"]: true}
	var groups []*ansibleGroup
	for queue := slices.Clone(h.groups); len(queue) > 0; queue = queue[1:] {
		if g := queue[0]; !seen[g] {
			seen[g] = true
			groups, queue = append(groups, g), append(queue, g.parents...)
		}
	}
	if groups == nil {
		return []*ansibleGroup{a.groups["ungrouped"]}
	}
	slices.SortFunc(groups, func(x, y *ansibleGroup) int {
		return cmp.Or(x.depth-y.depth, cmp.Compare(x.priority, y.priority), strings.Compare(x.name, y.name))
	})
	return groups
}

// finishAnsible applies the variables in Ansible's order of precedence, and puts
// the hosts into the inventory.
func (l *loader) finishAnsible() error {
	a := l.ansible
	if a == nil {
		return nil
	}
	l.ansible = nil
	for _, name := range slices.Sorted(maps.Keys(a.groups)) {
		if err := a.groups[name].measure(0); err != nil {
			return err
		}
	}
	groupVars, hostVars := openVarsDirs(a.dirs, "group_vars"), openVarsDirs(a.dirs, "host_vars")
	vars := variables{}
	for _, h := range a.order {
		clear(vars)
		maps.Copy(vars, a.groups["all"].vars)
		var names []string
		for _, g := range a.lineage(h) {
			maps.Copy(vars, g.vars)
			names = append(names, g.name)
		}
		if err := cmp.Or(groupVars.apply(vars, "all"), groupVars.apply(vars, names...)); err != nil {
			return err
		}
		maps.Copy(vars, h.vars)
		if err := hostVars.apply(vars, h.name); err != nil {
			return err
		}
		e := a.login(vars, h.name, h.at)
		h.vars = nil // a million hosts would not fit in memory twice
		if e.notSSH != nil {
			l.inv.warn(e.notSSH)
		}
		l.inv.join(l.inv.put(e), names...)
		if err := l.checkSize(h.at, 0); err != nil {
			return err
		}
	}
	return nil
}
