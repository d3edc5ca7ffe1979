package sshure

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/sshure/sshure/internal/identity"
	"github.com/sshure/sshure/keyring"
	"github.com/sshure/sshure/sshconfig"
)

// maxJumps is far above any real chain, so that reaching it means a loop.
const maxJumps = 32

// A Target is a [Host] with the flags, saved state and ssh_config applied.
type Target struct {
	Settings *sshconfig.Settings
	// Ref is the host's place in the keyring.
	Ref keyring.Ref
	// Jumps are the hosts on the way, first hop first.
	Jumps []*Target

	host       Host
	jump       bool
	configFile string
	query      sshconfig.Query
	keys       []keyring.Candidate
	// route is the saved route that Settings follows, and next the one to try after.
	route keyring.Route
	next  *Target
	// outranked is a saved route that the flags or the inventory overrule.
	outranked keyring.Route
	// inheritedAgent is the IdentityAgent of a host behind this jump host.
	inheritedAgent string
	// quiet forbids prompts.
	quiet bool
}

// Resolve works out how host would be reached, without connecting. An error means
// bad input: a host, an option, a configuration file or the keyring.
func (c *Client) Resolve(ctx context.Context, host Host) (*Target, error) {
	// With no home there is no default keyring, which is no reason not to log in.
	if _, err := c.State(); err != nil && os.Getenv("SSHURE_STATE") != "" {
		return nil, err
	}
	return c.resolve(ctx, host, 0)
}

func (c *Client) resolve(ctx context.Context, host Host, depth int) (*Target, error) {
	t := &Target{host: host, jump: depth > 0, configFile: cmp.Or(c.ConfigFile, host.ConfigFile)}
	name, err := sshconfig.ParseTarget(cmp.Or(host.Alias, host.Name))
	if err != nil {
		return nil, withOrigin(host, err)
	}
	t.query = sshconfig.Query{Host: name.Host, Command: host.Command, SessionType: host.SessionType}
	t.query.Overrides = overrides(fromFlags, routeOptions(keyring.Route{User: host.As})...)
	if !t.jump {
		t.query.Overrides = append(t.query.Overrides, overrides(fromFlags, c.Options...)...)
	}
	t.query.Overrides = slices.Concat(t.query.Overrides,
		overrides(fromFlags, routeOptions(keyring.Route{User: name.User, Port: name.Port})...),
		overrides(cmp.Or(host.Origin, "host"), host.options()...))
	if err := c.configure(ctx, t, depth); err != nil {
		return nil, err
	}

	s := t.Settings
	t.Ref = keyring.Ref{Name: host.Name, User: s.User, HostName: s.HostName, Port: s.Port, Via: t.via()}
	var saved keyring.Access
	if c.state != nil {
		if saved, err = c.state.Lookup(ctx, t.Ref); err != nil {
			return nil, err
		}
	}
	t.keys = saved.Keys
	if host.Route != nil {
		t.route = *host.Route
		t.route.User = cmp.Or(host.As, t.route.User)
		t.query.Overrides = append(overrides("saved state", routeOptions(t.route)...), t.query.Overrides...)
		return t, c.configure(ctx, t, depth)
	}
	return c.withRoutes(ctx, t, saved.Routes, depth)
}

// withRoutes returns a chain of targets: each saved route, then the configured one.
func (c *Client) withRoutes(ctx context.Context, plain *Target, routes []keyring.Route, depth int) (*Target, error) {
	var chain []*Target
	add := func(t *Target) {
		if !slices.ContainsFunc(chain, func(other *Target) bool { return other.account() == t.account() }) {
			chain = append(chain, t)
		}
	}
	for _, route := range routes {
		t := *plain
		t.route = route
		t.query.Overrides = slices.Concat(t.query.Overrides, overrides("saved state", routeOptions(route)...))
		if err := c.configure(ctx, &t, depth); err != nil {
			return nil, err
		}
		if s := t.Settings; cmp.Or(route.Port, s.Port) != s.Port || !strings.EqualFold(cmp.Or(route.HostName, s.HostName), s.HostName) {
			// Half of a route, such as its host key's name, may be another machine's.
			plain.outranked = route
			continue
		}
		add(&t)
	}
	add(plain)
	for i, t := range chain[1:] {
		chain[i].next = t
	}
	return chain[0], nil
}

// configure sets Settings and Jumps from the query.
func (c *Client) configure(ctx context.Context, t *Target, depth int) error {
	config, err := c.config(t.configFile)
	if err != nil {
		return err
	}
	if t.Settings, err = config.Resolve(ctx, t.query); err != nil {
		return err
	}
	t.Jumps = nil
	via := t.host.Via
	if from := t.Settings.Origin(sshconfig.ProxyJump); via == nil || from.File == fromFlags {
		via = lastJump(t.Settings.Jumps())
	}
	if via == nil {
		return nil
	}
	if depth == maxJumps {
		return &sshconfig.Error{Origin: t.Settings.Origin(sshconfig.ProxyJump), Reason: fmt.Sprintf("the jump hosts form a loop through %s, or are more than the limit of %d", t.host.Name, maxJumps)}
	}
	jump := *via
	jump.SessionType = "none" // ssh reaches a jump host with -W.
	jump.ConfigFile = cmp.Or(jump.ConfigFile, t.configFile)
	if jump.Proxy == nil {
		jump.Proxy = t.host.Proxy
	}
	last, err := c.resolve(ctx, jump, depth+1)
	if err != nil {
		return err
	}
	t.Jumps = append(slices.Clip(last.Jumps), last)
	if t.ownAgent() {
		for _, hop := range t.Jumps {
			if !hop.ownAgent() {
				hop.inheritedAgent = cmp.Or(hop.inheritedAgent, identity.AgentPath(t.Settings))
			}
		}
	}
	return nil
}

// ownAgent reports whether IdentityAgent overrules SSH_AUTH_SOCK.
func (t *Target) ownAgent() bool {
	agent := t.Settings.Get(sshconfig.IdentityAgent)
	return agent != "" && agent != "SSH_AUTH_SOCK"
}

// lastJump returns the last of the jump hosts. As in ssh, those before it take the
// place of its own ProxyJump or ProxyCommand.
func lastJump(jumps []sshconfig.Target) *Host {
	if len(jumps) == 0 {
		return nil
	}
	last := jumps[len(jumps)-1]
	var before []string
	for _, jump := range jumps[:len(jumps)-1] {
		before = append(before, literal(jump.String()))
	}
	return &Host{Name: sshconfig.Target{Host: last.Host}.String(), User: last.User, Port: last.Port, Jump: strings.Join(before, ","), Origin: fromProxyJump}
}

func (c *Client) config(path string) (*sshconfig.Config, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if config := c.configs[path]; config != nil {
		return config, nil
	}
	// The keyring's own file is left out: its routes would pass for the user's.
	var generated []string
	if c.state != nil {
		generated = append(generated, c.state.ConfigFile())
	}
	config, err := sshconfig.Load(path, generated...)
	c.configs[path] = config
	return config, err
}

// options returns the host's fields as lines of ssh_config.
func (h Host) options() []string {
	lines := routeOptions(keyring.Route{HostName: h.Address, User: h.User, Port: h.Port, ProxyJump: h.Jump})
	for _, path := range h.IdentityFiles {
		lines = append(lines, sshconfig.Option(sshconfig.IdentityFile, literal(path)))
	}
	for _, path := range h.CertificateFiles {
		lines = append(lines, sshconfig.Option(sshconfig.CertificateFile, literal(path)))
	}
	return append(lines, h.Options...)
}

func routeOptions(r keyring.Route) []string {
	var lines []string
	set := func(keyword sshconfig.Keyword, value string) {
		if value != "" {
			lines = append(lines, sshconfig.Option(keyword, value))
		}
	}
	set(sshconfig.HostName, r.HostName)
	set(sshconfig.User, r.User)
	set(sshconfig.HostKeyAlias, r.HostKeyAlias)
	set(sshconfig.ProxyJump, r.ProxyJump)
	if r.Port != 0 {
		set(sshconfig.Port, strconv.Itoa(r.Port))
	}
	return lines
}

// literal keeps text from being read as a % token.
func literal(text string) string { return strings.ReplaceAll(text, "%", "%%") }

func overrides(label string, lines ...string) []sshconfig.Override {
	list := make([]sshconfig.Override, len(lines))
	for i, line := range lines {
		list[i] = sshconfig.Override{Line: line, Origin: sshconfig.Origin{File: label}}
	}
	return list
}

func withOrigin(host Host, err error) error {
	if host.Origin == "" {
		return err
	}
	return fmt.Errorf("%s: %w", host.Origin, err)
}

func (t *Target) address() string {
	return net.JoinHostPort(t.Settings.HostName, strconv.Itoa(t.Settings.Port))
}

// via names what lies between us and the host, whichever user logs in there.
func (t *Target) via() string {
	if len(t.Jumps) == 0 {
		return t.Settings.Get(sshconfig.ProxyCommand)
	}
	names := make([]string, len(t.Jumps))
	for i, jump := range t.Jumps {
		names[i] = net.JoinHostPort(jump.Ref.HostName, strconv.Itoa(jump.Ref.Port))
	}
	return strings.Join(names, ",")
}

// server names one sshd, and account one user there.
func (t *Target) server() string  { return t.via() + "|" + t.address() }
func (t *Target) account() string { return t.Settings.User + "@" + t.server() }
