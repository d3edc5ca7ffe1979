package gateway

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/keyring"
	"github.com/sshure/sshure/sshconfig"
)

// An upstream is a listed host, and the one login that all the tool's
// connections to it share.
type upstream struct {
	client *sshure.Client
	host   sshure.Host
	ref    keyring.Ref
	failed func(sshure.Host, error)

	mu          sync.Mutex
	conn        *sshure.Conn
	lastFailure string
	closed      bool
}

// connect returns the login, making it anew if it has died.
func (u *upstream) connect(ctx context.Context) (*sshure.Conn, error) {
	u.mu.Lock()
	conn := u.conn
	u.mu.Unlock()
	if conn != nil && !conn.Broken() {
		return conn, nil
	}

	conn, err := u.client.ConnectHost(ctx, u.host)

	u.mu.Lock()
	defer u.mu.Unlock()
	switch {
	case err != nil:
		if u.failed != nil && ctx.Err() == nil && err.Error() != u.lastFailure {
			u.lastFailure = err.Error()
			u.failed(u.host, err)
		}
		return nil, err
	case u.closed:
		conn.Close()
		return nil, net.ErrClosed
	case u.conn != nil && !u.conn.Broken():
		conn.Close() // another caller came first
		return u.conn, nil
	case u.conn != nil:
		u.conn.Close()
	}
	u.conn, u.lastFailure = conn, ""
	return conn, nil
}

// open opens a channel on the login. That is often how a dead link is found out,
// and since nothing has run yet, it is then opened on a new one.
func (u *upstream) open(ctx context.Context, channel func(*sshure.Conn) error) error {
	conn, err := u.connect(ctx)
	if err != nil {
		return err
	}
	err = channel(conn)
	if err == nil || ctx.Err() != nil || errors.As(err, new(sshure.Cause)) {
		return err
	}
	select {
	case <-conn.Done():
	case <-time.After(time.Second):
		return err
	}
	if conn, err = u.connect(ctx); err != nil {
		return err
	}
	return channel(conn)
}

func (u *upstream) close() {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.conn != nil {
		u.conn.Close()
	}
	u.conn, u.closed = nil, true
}

// aliases returns the names in the list, without a user or port.
func (u *upstream) aliases() (names []string) {
	for _, name := range []string{u.host.Name, u.host.Alias} {
		if target, err := sshconfig.ParseTarget(name); err == nil {
			names = append(names, strings.ToLower(target.Host))
		}
	}
	return names
}

// names returns all that a tool may call the host when it asks a bastion for it.
func (u *upstream) names() []string { return append(u.aliases(), strings.ToLower(u.ref.HostName)) }
