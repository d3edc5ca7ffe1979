package proxmox

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/sshconfig"
)

// probeTimeout is how long an address that may lead nowhere gets to answer.
const probeTimeout = 5 * time.Second

// Locate completes those of hosts that are nodes with a user, a password and an
// address, where neither they nor ssh_config have one. It warns of nodes that
// are offline or were not found; a login to those reports the cause.
//
// The API knows several addresses for a node, and not which of them can be
// reached from here. Locate logs in to each in turn until one has the node's
// hostname. No password goes to such an address until the API's certificate
// there, or the word of another node, shows that it is the node's. The login that
// found a node stays open until [Cluster.Close], for the client to share.
func (c *Cluster) Locate(ctx context.Context, hosts []sshure.Host) (located []sshure.Host, warnings []string, err error) {
	var members []member
	for _, n := range c.nodes {
		if m, err := c.member(ctx, c.describe(n, hosts), n); err == nil { // A fault matters only in one of hosts.
			members = append(members, m)
		}
	}
	witnesses := witnesses(members)
	type outcome struct {
		host    sshure.Host
		warning string
	}
	locate := func(ctx context.Context, host sshure.Host) (outcome, error) {
		n := c.node(host.Name)
		if n == nil {
			return outcome{host: host}, nil
		}
		m, err := c.member(ctx, host, n)
		if err != nil {
			return outcome{}, err
		}
		host, warning := m.locate(ctx, witnesses)
		if n.offline {
			warning = "the cluster says that it is offline"
		}
		return outcome{host, warning}, nil
	}
	located = make([]sshure.Host, len(hosts))
	for r := range sshure.EachHost(ctx, sshure.Pace{Parallel: c.client.Pace.Parallel}, hosts, locate) {
		if r.Err != nil {
			return nil, nil, fmt.Errorf("node %s: %w", r.Host.Name, r.Err)
		}
		if located[r.Index] = r.Value.host; r.Value.warning != "" {
			warnings = append(warnings, "node "+r.Host.Name+": "+r.Value.warning)
		}
	}
	slices.Sort(warnings)
	return located, warnings, nil
}

// describe returns the host for n: one of hosts, or else what the Config knows of it.
func (c *Cluster) describe(n *node, hosts []sshure.Host) sshure.Host {
	named := func(h sshure.Host) bool { return h.Name == n.name }
	if i := slices.IndexFunc(hosts, named); i >= 0 {
		return hosts[i]
	}
	h, shared := sshure.Host{Name: n.name}, c.config.Node
	if i := slices.IndexFunc(c.config.Known, named); i >= 0 {
		h = c.config.Known[i]
	}
	h.User, h.Proxy = cmp.Or(h.User, shared.User), cmp.Or(h.Proxy, shared.Proxy)
	h.Signers, h.Options = slices.Concat(h.Signers, shared.Signers), slices.Concat(h.Options, shared.Options)
	return h
}

// A member is a node, and how we are to log in to it.
type member struct {
	*Cluster
	*node
	host     sshure.Host
	settings *sshconfig.Settings
	given    bool // the user has said where it is
}

func (c *Cluster) member(ctx context.Context, host sshure.Host, n *node) (member, error) {
	target, err := c.client.Resolve(ctx, host)
	if account := c.config.account(); err == nil && account != "" && unset(target.Settings, sshconfig.User) {
		host.User = account
		target, err = c.client.Resolve(ctx, host)
	}
	if err != nil {
		return member{}, err
	}
	return member{c, n, host, target.Settings, host.Alias != "" || !unset(target.Settings, sshconfig.HostName)}, nil
}

func unset(s *sshconfig.Settings, k sshconfig.Keyword) bool { return s.Origin(k) == sshconfig.Origin{} }

// probe logs in to an address that may lead nowhere, and asks for its hostname.
func (m member) probe(ctx context.Context, h sshure.Host) (_ *sshure.Conn, hostname string, _ error) {
	if unset(m.settings, sshconfig.ConnectTimeout) {
		h.Options = append(slices.Clone(h.Options), sshconfig.Option(sshconfig.ConnectTimeout, probeTimeout.String()))
	}
	conn, err := m.client.ConnectHost(ctx, h)
	if err != nil {
		return nil, "", err
	}
	if hostname, err = output(conn.Command(ctx, "hostname")); err != nil {
		conn.Close()
		return nil, "", err
	}
	return conn, strings.TrimSpace(hostname), nil
}

func (m member) locate(ctx context.Context, witnesses []member) (_ sshure.Host, warning string) {
	if m.given {
		return m.at(m.host.Address, nil).Host, ""
	}
	s := search{member: m, witnesses: witnesses}
	var named []string
	if m.ip != "" {
		named = append(named, m.ip)
	}
	if m.node == m.endpoint {
		named = append(named, m.api.base.Hostname())
	}
	found := s.try(ctx, append(named, ""))
	if found == nil {
		addresses, err := m.interfaces(ctx, m.node)
		if err != nil {
			s.tried = append(s.tried, err.Error())
		}
		found = s.try(ctx, addresses)
	}
	if found = cmp.Or(found, s.stranger, s.unproven); found != nil {
		if found.asking != nil && found.withheld.Load() {
			warning = m.unsure(found)
		}
		return found.Host, warning
	}
	problem := fmt.Errorf("no address leads to it (%s): give it one in ssh_config or an inventory", strings.Join(s.tried, "; "))
	// A login to a silent address names the cause, and a wait can outlast it.
	if s.silent != nil {
		return s.silent.Host, problem.Error()
	}
	m.host.Proxy = &deadEnd{problem}
	return m.host, problem.Error()
}

// A deadEnd is the route to a node that no address leads to.
type deadEnd struct{ problem error }

func (d *deadEnd) DialContext(context.Context, string, string) (net.Conn, error) {
	return nil, d.problem
}

// interfaces returns the addresses of a node's interfaces, the likeliest first.
func (c *Cluster) interfaces(ctx context.Context, n *node) (addresses []string, err error) {
	if n.offline {
		return nil, nil // The API would wait for the node itself to answer.
	}
	type iface struct{ Address, Address6, Gateway, Gateway6, Active scalar }
	ifaces, err := call[[]iface](ctx, c.api, "/nodes/"+n.name+"/network", nil)
	rank := func(i iface) int {
		return slices.Index([]bool{i.Gateway != "" || i.Gateway6 != "", i.Active.isTrue(), true}, true)
	}
	slices.SortStableFunc(ifaces, func(a, b iface) int { return rank(a) - rank(b) })
	for _, i := range ifaces {
		for _, text := range []scalar{i.Address, i.Address6} {
			text, _, _ := strings.Cut(string(text), "/")
			ip, err := netip.ParseAddr(text)
			foreign := slices.ContainsFunc(c.nodes, func(other *node) bool { return other != n && other.ip == text })
			if err == nil && !ip.IsLinkLocalUnicast() && !foreign {
				addresses = append(addresses, text)
			}
		}
	}
	return addresses, err
}
