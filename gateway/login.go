package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/internal/server"
)

// version starts as OpenSSH's does, since ssh tells no other server that it has
// stopped reading, and `ssh HOST yes | head` would never end.
const version = "SSH-2.0-OpenSSH_compatible sshure_gateway"

// serveAll serves the port for all hosts, where the user name chooses.
func (g *Gateway) serveAll(ctx context.Context, transport net.Conn) {
	g.serve(ctx, transport, func(user string) (*hostLogin, error) {
		if u := g.named(user); u != nil {
			return &hostLogin{upstream: u, neighbours: g}, nil
		}
		return nil, nil
	})
}

// serveOneOf serves a connection that is meant for one server. If several
// accounts there are listed, the user name chooses.
func (g *Gateway) serveOneOf(ctx context.Context, transport net.Conn, accounts []*upstream) {
	g.serve(ctx, transport, func(user string) (*hostLogin, error) {
		i := slices.IndexFunc(accounts, func(u *upstream) bool { return u.ref.User == user })
		if i < 0 && slices.ContainsFunc(accounts, func(u *upstream) bool { return u.ref.User != accounts[0].ref.User }) {
			return nil, fmt.Errorf("several accounts on %s are listed, and %q is not one", accounts[0].ref.HostName, user)
		}
		return &hostLogin{upstream: accounts[max(i, 0)]}, nil
	})
}

// serve lets in the holder of this run's key. Nothing is looked up or dialled
// before the client has proved that it holds it. choose returns nil for a login
// that names no host. If ours fails, so does the tool's, since that is what
// tools that wait for a host try again.
func (g *Gateway) serve(ctx context.Context, transport net.Conn, choose func(user string) (*hostLogin, error)) {
	var login *hostLogin
	served := make(chan struct{})
	defer close(served)
	config := &ssh.ServerConfig{
		ServerVersion: version,
		MaxAuthTries:  -1, // tools offer all of an agent's keys first
		PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
			if !pubkey.Same(key, g.clientKey) {
				return nil, errors.New("not this run's key")
			}
			return nil, nil
		},
		VerifiedPublicKeyCallback: func(conn ssh.ConnMetadata, _ ssh.PublicKey, _ *ssh.Permissions, _ string) (*ssh.Permissions, error) {
			var err error
			if login, err = choose(conn.User()); login != nil {
				login.transport = transport
				g.closeAfter(served, login)
				_, err = login.connect(ctx)
			}
			if err != nil {
				return nil, &ssh.BannerError{Err: err, Message: "sshure gateway: " + escape.Text(err.Error()) + "\n"}
			}
			return nil, nil
		},
	}
	config.AddHostKey(g.hostSigner)
	server.Serve(ctx, transport, config, func(user string) server.Backend {
		if login == nil {
			return &bastion{gateway: g, user: user}
		}
		return login
	})
}

// closeAfter closes login when it has been served, or the gateway stops.
func (g *Gateway) closeAfter(served <-chan struct{}, login *hostLogin) {
	g.serving.Go(func() {
		select {
		case <-served:
		case <-g.stopped:
		}
		login.close()
	})
}

func (g *Gateway) named(name string) *upstream {
	if i := slices.IndexFunc(g.upstreams, func(u *upstream) bool { return u.host.Name == name }); i >= 0 {
		return g.upstreams[i]
	}
	return nil
}
