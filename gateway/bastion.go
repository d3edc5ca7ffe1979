package gateway

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/server"
)

// A bastion is a login that names no host. All it can do is reach the listed ones.
type bastion struct {
	gateway *Gateway
	user    string
}

func unlisted(name string) error {
	return fmt.Errorf("%w: %q is not one of this gateway's hosts", server.ErrProhibited, name)
}

func (b *bastion) Session(_ context.Context, offer ssh.NewChannel) {
	server.Reject(offer, unlisted(b.user))
}

func (b *bastion) Listen(context.Context, string, string) (net.Listener, error) {
	return nil, unlisted(b.user)
}

func (b *bastion) DialContext(ctx context.Context, network, addr string) (net.Conn, error) {
	if network != "tcp" {
		return nil, unlisted(b.user)
	}
	if accounts := b.gateway.listeningAt(addr); len(accounts) > 0 {
		return b.gateway.answer(ctx, addr, accounts)
	}
	return b.gateway.passThrough(ctx, addr)
}

func (g *Gateway) matching(match func(*upstream) bool) []*upstream {
	return slices.DeleteFunc(slices.Clone(g.upstreams), func(u *upstream) bool { return !match(u) })
}

// listeningAt returns the listed hosts whose sshd a tool could mean by addr.
func (g *Gateway) listeningAt(addr string) []*upstream {
	name, port, _ := net.SplitHostPort(strings.ToLower(addr))
	exact := g.matching(func(u *upstream) bool { return port == strconv.Itoa(u.ref.Port) && slices.Contains(u.names, name) })
	if len(exact) > 0 || port != "22" {
		return exact
	}
	// A tool that is given a name knows nothing of the port that ssh_config has for it.
	return g.matching(func(u *upstream) bool { return slices.Contains(u.aliases, name) })
}

func ambiguous(addr string, one, other *upstream) error {
	return fmt.Errorf("%w: %s could be %q or %q", server.ErrProhibited, addr, one.host.Name, other.host.Name)
}

// answer returns a connection on which the gateway stands in for a host's sshd.
// Passed through, the tool's own client would meet the sshd that it cannot log in to.
func (g *Gateway) answer(ctx context.Context, addr string, accounts []*upstream) (net.Conn, error) {
	first := accounts[0]
	for _, other := range accounts[1:] {
		if other.ref.HostName != first.ref.HostName || other.ref.Port != first.ref.Port || other.ref.Via != first.ref.Via {
			return nil, ambiguous(addr, first, other)
		}
	}
	serve := func(inner net.Conn) { g.serveOneOf(ctx, inner, accounts) }
	if len(accounts) == 1 {
		// Tools show why a channel was refused, but seldom a login's banner.
		login := &hostLogin{upstream: first}
		if _, err := login.connect(ctx); err != nil {
			return nil, err
		}
		serve = func(inner net.Conn) {
			defer login.close()
			g.serve(ctx, inner, func(string) (*hostLogin, error) { return login, nil })
		}
	}
	outer, inner := net.Pipe()
	g.serving.Go(func() {
		defer inner.Close()
		serve(inner)
	})
	return outer, nil
}

// passThrough connects to another port of a listed host, such as Kubernetes'
// 6443, by the route that leads to its sshd.
func (g *Gateway) passThrough(ctx context.Context, addr string) (net.Conn, error) {
	name, port, err := net.SplitHostPort(strings.ToLower(addr))
	if err != nil {
		return nil, err
	}
	hosts := g.matching(func(u *upstream) bool { return slices.Contains(u.names, name) })
	if len(hosts) == 0 {
		return nil, unlisted(name)
	}
	first := hosts[0]
	for _, other := range hosts[1:] {
		if other.ref.HostName != first.ref.HostName || other.ref.Via != first.ref.Via {
			return nil, ambiguous(addr, first, other)
		}
	}
	return first.client.DialBeside(ctx, first.host, net.JoinHostPort(first.ref.HostName, port))
}
