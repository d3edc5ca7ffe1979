package sshure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/internal/transport"
	"github.com/sshure/sshure/keyring"
	"github.com/sshure/sshure/sshconfig"
)

// staleRoutePatience limits the wait for a saved route that has another behind it.
const staleRoutePatience = 10 * time.Second

// redialPause lies between ConnectionAttempts.
const redialPause = time.Second

// dial opens the byte stream to the hop's sshd, as often as ConnectionAttempts says.
func (h *hop) dial(ctx context.Context) (conn net.Conn, err error) {
	for left := h.Settings.Int(sshconfig.ConnectionAttempts); ; left-- {
		start := time.Now()
		conn, err = h.dialOnce(ctx)
		h.trace.Dial(h.host.Name, h.address(), h.routeName(), time.Since(start), err)
		if err == nil || left <= 1 || !sleep(ctx, redialPause) {
			return conn, err
		}
	}
}

func (h *hop) dialOnce(ctx context.Context) (net.Conn, error) {
	limit := h.connectLimit()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	switch line := h.Settings.Get(sshconfig.ProxyCommand); {
	case h.through != nil:
		return h.dialThrough(ctx)
	case line != "":
		var err error
		show := func(text string) { h.trace.ProxyOutput(h.host.Name, escape.Text(text)) }
		h.proxy, err = transport.StartCommand(ctx, line, h.Settings.Bool(sshconfig.ProxyUseFdpass), show)
		return h.proxy, err
	case h.host.Proxy != nil:
		return h.host.Proxy.DialContext(ctx, "tcp", h.address())
	default:
		return transport.TCP(ctx, h.Settings, limit)
	}
}

func (h *hop) dialThrough(ctx context.Context) (net.Conn, error) {
	if h.through.info.Suspect && givesUpWhenSuspect(h.through.target.Settings) {
		return nil, h.through.suspect()
	}
	conn, err := h.through.ssh.DialContext(ctx, "tcp", h.address())
	var refused *ssh.OpenChannelError
	if err != nil && ctx.Err() == nil && !errors.As(err, &refused) {
		// The shared connection had died unnoticed, as it does when its host reboots.
		h.through.close()
		<-h.through.done
		through, loginErr := h.client.jumpHost(ctx, h.through.target)
		if loginErr != nil {
			return nil, loginErr
		}
		h.through = through
		conn, err = through.ssh.DialContext(ctx, "tcp", h.address())
	}
	if err != nil {
		return nil, err
	}
	return transport.Detach(conn), nil
}

// givesUpWhenSuspect reports whether ssh -W ends at a jump host whose changed key was
// let through: it does if it has a feature to turn off, and ExitOnForwardFailure lets it.
func givesUpWhenSuspect(s *sshconfig.Settings) bool {
	features := []sshconfig.Keyword{sshconfig.PasswordAuthentication, sshconfig.KbdInteractiveAuthentication, sshconfig.ForwardAgent, sshconfig.ForwardX11}
	return slices.ContainsFunc(features, s.Bool) && (s.Bool(sshconfig.ExitOnForwardFailure) || !s.IsSet(sshconfig.ExitOnForwardFailure))
}

// connectLimit is the time allowed for reaching sshd.
func (h *hop) connectLimit() time.Duration {
	limit := cmp.Or(h.Settings.Duration(sshconfig.ConnectTimeout), h.client.loginTimeout())
	if h.next != nil {
		return min(limit, staleRoutePatience)
	}
	return limit
}

// routeName is empty for plain TCP. It leaves out a proxy command's text, which
// may hold a token.
func (h *hop) routeName() string {
	switch {
	case h.through != nil:
		return h.through.target.host.Name
	case h.Settings.Get(sshconfig.ProxyCommand) != "":
		return "ProxyCommand" + at(h.Settings, sshconfig.ProxyCommand)
	case h.host.Proxy != nil:
		return "proxy"
	}
	return ""
}

// DialBeside opens a TCP connection to address by the route that leads to host:
// through its jump hosts, its ProxyCommand or its proxy. It does not log in to host.
func (c *Client) DialBeside(ctx context.Context, host Host, address string) (net.Conn, error) {
	beside, err := sshconfig.ParseTarget(address)
	if err != nil {
		return nil, err
	}
	t, err := c.Resolve(ctx, host)
	if err != nil {
		return nil, err
	}
	// The route stays as resolved, and only its far end moves.
	lines := routeOptions(keyring.Route{HostName: beside.Host, Port: beside.Port})
	if t.Settings.Get(sshconfig.ProxyCommand) != "" {
		lines = append(lines, "ProxyCommand "+t.Settings.Written(sshconfig.ProxyCommand))
	}
	jumps := t.Jumps
	t.query.Overrides, t.next = append(overrides(fromFlags, lines...), t.query.Overrides...), nil
	if err := c.configure(ctx, t, 0); err != nil {
		return nil, err
	}
	t.Jumps = jumps
	h, err := c.newHop(ctx, t)
	if err != nil {
		return nil, err
	}
	conn, err := h.dial(ctx)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", escape.Line(h.diagnoseDial(err).Message), err)
	}
	return conn, nil
}

// sleep reports whether ctx outlasted d.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
