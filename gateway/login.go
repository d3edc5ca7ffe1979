package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/internal/server"
)

// serveAll serves the port for all hosts, where the user name chooses.
func (g *Gateway) serveAll(ctx context.Context, transport net.Conn) {
	g.serve(ctx, transport, func(user string) (server.Backend, error) {
		u := g.named(user)
		if u == nil {
			return &bastion{gateway: g, user: user}, nil
		}
		_, err := u.connect(ctx)
		return &hostLogin{upstream: u, transport: transport, neighbours: g}, err
	})
}

// serveOneOf serves a connection that is meant for one server. If several
// accounts there are listed, the user name chooses.
func (g *Gateway) serveOneOf(ctx context.Context, transport net.Conn, accounts []*upstream) {
	g.serve(ctx, transport, func(user string) (server.Backend, error) {
		i := slices.IndexFunc(accounts, func(u *upstream) bool { return u.ref.User == user })
		if i < 0 && slices.ContainsFunc(accounts, func(u *upstream) bool { return u.ref.User != accounts[0].ref.User }) {
			return nil, fmt.Errorf("several accounts on %s are listed, and %q is not one", accounts[0].ref.HostName, user)
		}
		u := accounts[max(i, 0)]
		_, err := u.connect(ctx)
		return &hostLogin{upstream: u, transport: transport}, err
	})
}

// serve lets in the holder of this run's key. Nothing is looked up or dialled
// before the client has proved that it holds it. If open fails, so does the
// login, since that is what tools that wait for a host try again.
func (g *Gateway) serve(ctx context.Context, transport net.Conn, open func(user string) (server.Backend, error)) {
	var backend server.Backend
	config := &ssh.ServerConfig{
		ServerVersion: "SSH-2.0-sshure_gateway",
		PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
			if !pubkey.Same(key, g.clientKey) {
				return nil, errors.New("not this run's key")
			}
			return nil, nil
		},
		VerifiedPublicKeyCallback: func(conn ssh.ConnMetadata, _ ssh.PublicKey, _ *ssh.Permissions, _ string) (*ssh.Permissions, error) {
			var err error
			if backend, err = open(conn.User()); err != nil {
				return nil, &ssh.BannerError{Err: err, Message: "sshure gateway: " + escape.Text(err.Error()) + "\n"}
			}
			return nil, nil
		},
	}
	config.AddHostKey(g.hostSigner)
	server.Serve(ctx, transport, config, func(string) server.Backend { return backend })
}

func (g *Gateway) named(name string) *upstream {
	if i := slices.IndexFunc(g.upstreams, func(u *upstream) bool { return u.host.Name == name }); i >= 0 {
		return g.upstreams[i]
	}
	return nil
}

// A hostLogin is the tool's login to one host.
type hostLogin struct {
	*upstream
	transport net.Conn
	// neighbours is set where the login may also be serving as a bastion.
	neighbours *Gateway
}

func (l *hostLogin) DialContext(ctx context.Context, network, addr string) (net.Conn, error) {
	// From a host, a loopback address means that host, whoever else is listed under it.
	if l.neighbours != nil && network == "tcp" && !isLoopback(addr) {
		if accounts := l.neighbours.listeningAt(addr); len(accounts) > 0 {
			return l.neighbours.answer(ctx, addr, accounts)
		}
	}
	var forward net.Conn
	err := l.open(ctx, func(conn *sshure.Conn) (err error) {
		forward, err = conn.DialContext(ctx, network, addr)
		return err
	})
	return forward, err
}

func (l *hostLogin) Listen(ctx context.Context, network, addr string) (net.Listener, error) {
	conn, err := l.connect(ctx)
	if err != nil {
		return nil, err
	}
	listener, err := conn.Listen(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	// SSH has no way to say that a remote forward is gone but to hang up.
	go func() {
		select {
		case <-conn.Done():
			l.transport.Close()
		case <-ctx.Done():
		}
	}()
	return listener, nil
}

func isLoopback(addr string) bool {
	host, _, _ := net.SplitHostPort(addr)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}
