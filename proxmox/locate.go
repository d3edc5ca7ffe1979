package proxmox

import (
	"cmp"
	"context"
	"errors"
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
const probeTimeout = "ConnectTimeout 5"

// Locate completes those of hosts that are nodes with a user, a password and an
// address, where neither they nor ssh_config have one. It warns of nodes that
// are offline or were not found; a login to those reports the cause.
//
// The API knows several addresses for a node, and not which of them can be
// reached from here. Locate logs in to each in turn until one has the node's
// hostname.
func (c *Cluster) Locate(ctx context.Context, hosts []sshure.Host) (located []sshure.Host, warnings []string, err error) {
	type outcome struct {
		host    sshure.Host
		warning string
	}
	locate := func(ctx context.Context, host sshure.Host) (outcome, error) {
		n := c.node(host.Name)
		if n == nil {
			return outcome{host: host}, nil
		}
		host, warning, err := c.locate(ctx, host, n)
		if n.offline {
			warning = "the cluster says that it is offline"
		}
		return outcome{host, warning}, err
	}
	located = make([]sshure.Host, len(hosts))
	for r := range sshure.EachHost(ctx, sshure.Pace{}, hosts, locate) {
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

func (c *Cluster) locate(ctx context.Context, host sshure.Host, n *node) (_ sshure.Host, warning string, _ error) {
	target, err := c.client.Resolve(ctx, host)
	if err != nil {
		return host, "", err
	}
	unset := func(k sshconfig.Keyword) bool { return target.Settings.Origin(k) == sshconfig.Origin{} }
	account, user := c.config.account(), target.Settings.User
	if account != "" && unset(sshconfig.User) {
		host.User, user = account, account
	}
	if host.Password == nil && c.client.Password == nil {
		host.Password = c.config.Node.Password
	}
	given := host.Alias != "" || !unset(sshconfig.HostName)
	// at gives the host an address. The API's password is that of one account on
	// one node. From here, the node's name or its address in the cluster may well
	// lead to some other machine.
	at := func(address string) sshure.Host {
		h := host
		h.Address = address
		if h.Password == nil && c.client.Password == nil && user == account && n == c.endpoint &&
			(given || sameMachine(ctx, cmp.Or(address, h.Name), c.api.base.Hostname())) {
			h.Password = c.config.Password
		}
		return h
	}
	if given {
		return at(host.Address), "", nil
	}

	s := search{Cluster: c, hurry: unset(sshconfig.ConnectTimeout)}
	named := []sshure.Host{at("")}
	if n == c.endpoint {
		named = slices.Insert(named, 0, at(c.api.base.Hostname()))
	}
	if _, err := netip.ParseAddr(n.ip); err == nil {
		named = slices.Insert(named, 0, at(n.ip))
	}
	if found, ok := s.try(ctx, named); ok {
		return found, "", nil
	}
	addresses, err := c.interfaces(ctx, n)
	if err != nil {
		s.tried = append(s.tried, err.Error())
	}
	var guesses []sshure.Host
	for _, address := range addresses {
		guesses = append(guesses, at(address))
	}
	if found, ok := s.try(ctx, guesses); ok {
		return found, "", nil
	}
	if s.stranger != nil {
		return *s.stranger, "", nil
	}
	return s.failed(host)
}

// sameMachine reports whether two names or addresses share an address.
func sameMachine(ctx context.Context, a, b string) bool {
	if strings.EqualFold(a, b) {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	first, _ := net.DefaultResolver.LookupHost(ctx, a) // A name without addresses shares none.
	second, _ := net.DefaultResolver.LookupHost(ctx, b)
	return slices.ContainsFunc(first, func(address string) bool { return slices.Contains(second, address) })
}

// A search tries the addresses of one node.
type search struct {
	*Cluster
	hurry  bool // no ConnectTimeout is configured
	seen   []string
	tried  []string      // what became of each address
	silent []sshure.Host // those where no sshd answered
	// stranger is the first address with an unknown host key. It may be the node,
	// so after it only addresses whose keys are on file are tried.
	stranger *sshure.Host
}

// try returns the first candidate that is the node, or that refuses the login
// and so cannot be told from it. One whose host key is on file comes first.
func (s *search) try(ctx context.Context, candidates []sshure.Host) (sshure.Host, bool) {
	var known, unknown []sshure.Host
	for _, h := range candidates {
		if ok, _ := s.client.Knows(ctx, h); ok { // An error comes up again in the login.
			known = append(known, h)
		} else {
			unknown = append(unknown, h)
		}
	}
	candidates = slices.Concat(known, unknown)
	hasPassword := func(h sshure.Host) bool { return h.Password != nil }
	var keysOnly sshure.Host // failed without the API's password, which a later one gets
	for i, h := range candidates {
		address := cmp.Or(h.Address, h.Name)
		if slices.Contains(s.seen, address) || s.stranger != nil && i >= len(known) {
			continue
		}
		s.seen = append(s.seen, address)
		found, err := s.probe(ctx, h)
		switch refused, _ := errors.AsType[*sshure.LoginError](err); {
		case refused != nil && !refused.Jump && slices.Contains(noAnswer, refused.Cause):
			s.silent, s.tried = append(s.silent, h), append(s.tried, address+": "+string(refused.Cause))
		case errors.Is(err, sshure.HostKeyUnknown):
			s.stranger = &h
		case err != nil && !hasPassword(h) && slices.ContainsFunc(candidates[i+1:], hasPassword):
			keysOnly = h
		case err != nil || names(found, h.Name):
			return h, true
		default:
			s.tried = append(s.tried, fmt.Sprintf("%s is the host %q", address, found))
		}
	}
	return keysOnly, keysOnly.Name != "" && s.stranger == nil
}

var noAnswer = []sshure.Cause{sshure.NameNotFound, sshure.ConnectionRefused, sshure.ConnectionTimeout, sshure.NotSSH, sshure.ProxyFailed}

func (s *search) probe(ctx context.Context, h sshure.Host) (string, error) {
	if s.hurry {
		h.Options = append(slices.Clone(h.Options), probeTimeout)
	}
	conn, err := s.client.ConnectHost(ctx, h)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	return hostname(ctx, conn)
}

// failed returns the likeliest address that was silent, so that a login names
// the cause and a wait can outlast it. Without one, logins to the host fail.
func (s *search) failed(host sshure.Host) (sshure.Host, string, error) {
	problem := fmt.Errorf("no address leads to it (%s): give it one in ssh_config or an inventory", strings.Join(s.tried, "; "))
	if i := slices.IndexFunc(s.silent, func(h sshure.Host) bool { return h.Address != "" }); i >= 0 {
		return s.silent[i], problem.Error(), nil
	}
	host.Proxy = &deadEnd{problem}
	return host, problem.Error(), nil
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
