package sshure

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/sshconfig"
)

// A share is one connection, or one login under way, and its users.
type share struct {
	ready  chan struct{}
	cancel context.CancelCauseFunc
	link   *link
	err    error
	users  int
}

func (s *share) usable() bool {
	select {
	case <-s.ready:
		return s.err == nil && !s.link.broken()
	default:
		return true
	}
}

// share returns the client's connection to t, or makes it with login. The login
// goes on for as long as any caller waits for it.
func (c *Client) share(ctx context.Context, t *Target, login func(context.Context, *Target) (*link, error)) (*Conn, error) {
	key := t.shareKey()
	c.mu.Lock()
	if c.closed {
		c.mu.Unlock()
		return nil, net.ErrClosed
	}
	s := c.shared[key]
	if s == nil || !s.usable() {
		detached, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
		s = &share{ready: make(chan struct{}), cancel: cancel}
		c.shared[key] = s
		go func() {
			defer cancel(nil)
			s.link, s.err = login(detached, t)
			close(s.ready)
		}()
	}
	s.users++
	c.mu.Unlock()

	leave := func() (last bool) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if s.users--; s.users == 0 && c.shared[key] == s {
			delete(c.shared, key)
		}
		return s.users == 0
	}
	select {
	case <-s.ready:
	case <-ctx.Done():
		if !leave() {
			return nil, t.interrupted(context.Cause(ctx))
		}
		// The login's own error says how far it got.
		s.cancel(context.Cause(ctx))
		if <-s.ready; s.err != nil {
			return nil, s.err
		}
		s.link.close()
		return nil, t.interrupted(context.Cause(ctx))
	}
	if s.err != nil {
		leave()
		return nil, s.err
	}
	return &Conn{link: s.link, target: t, release: sync.OnceFunc(func() {
		if leave() {
			s.link.close()
		}
	})}, nil
}

// shareKey is equal for targets whose logins are interchangeable.
func (t *Target) shareKey() string {
	var key strings.Builder
	for _, hop := range append([]*Target{t}, t.Jumps...) {
		fmt.Fprintf(&key, "%t %q %q %q ", hop.jump, hop.account(), hop.configFile, []string{hop.query.Host, hop.query.Command, hop.query.SessionType})
		fmt.Fprintf(&key, "%p %t %q ", hop.host.Proxy, hop.host.Password != nil, hop.inheritedAgent)
		for _, override := range hop.query.Overrides {
			// How long a login may take says nothing of the connection.
			if !strings.HasPrefix(override.Line, string(sshconfig.ConnectTimeout)) {
				fmt.Fprintf(&key, "%q ", override.Line)
			}
		}
		keys := append([]ssh.PublicKey{hop.host.HostKey, hop.host.OnlyKey}, hop.host.Probe...)
		for _, signer := range hop.host.Signers {
			keys = append(keys, signer.PublicKey())
		}
		for _, k := range keys {
			if key.WriteByte(','); k != nil {
				key.Write(k.Marshal())
			}
		}
	}
	return key.String()
}

// jumpHost returns the connection to a jump host. Its user never leaves, so it
// serves every host behind it until the client is closed.
func (c *Client) jumpHost(ctx context.Context, t *Target) (*Conn, error) {
	dead, _ := ctx.Value(deadJumpsKey{}).(*sync.Map)
	if dead != nil {
		if seen, ok := dead.Load(t.shareKey()); ok && time.Since(seen.(deadJump).at) < deadJumpMemory {
			return nil, seen.(deadJump).err
		}
	}
	conn, err := c.share(ctx, t, c.loginOrJoin)
	if err != nil && dead != nil && ctx.Err() == nil {
		dead.Store(t.shareKey(), deadJump{time.Now(), err})
	}
	return conn, err
}

// Within one run over a fleet, a jump host's failure stands for a moment, so that
// the hosts queued behind it don't each wait for it to fail again.
const deadJumpMemory = time.Second

type deadJumpsKey struct{}

type deadJump struct {
	at  time.Time
	err error
}
