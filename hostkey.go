package sshure

import (
	"context"
	"errors"
	"net"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/hostkey"
	"github.com/sshure/sshure/internal/login"
	"github.com/sshure/sshure/internal/master"
)

// A HostKey is the key that a server showed, before any login.
type HostKey struct {
	// Hop is the host that showed it, and Jump reports whether that is a jump host.
	Hop  string
	Jump bool
	// Name is the host's name in known_hosts.
	Name string
	Key  ssh.PublicKey
	// Problem says why the key is not trusted. It is nil if it is.
	Problem *LoginError

	check *hostkey.Check
}

// Trust records an unknown key.
func (k *HostKey) Trust() error { return k.check.Record(k.Key, false) }

// Replace records the key in place of those on file for the host.
func (k *HostKey) Replace() error { return k.check.Record(k.Key, true) }

// Others returns the lines, as file:line, by which another key still passes for the
// host. Replace leaves such a line alone if it has a wildcard or is in a global file.
func (k *HostKey) Others() []string { return k.check.Others(k.Key) }

// Knows reports whether every hop to host has a key on file, or would be let
// through without a question. It makes no connection.
func (c *Client) Knows(ctx context.Context, host Host) (bool, error) {
	t, err := c.Resolve(ctx, host)
	if err != nil {
		return false, err
	}
	unknown, err := c.firstUnknown(ctx, append(t.Jumps, t))
	return unknown == nil && err == nil, err
}

func (c *Client) firstUnknown(ctx context.Context, hops []*Target) (*Target, error) {
	for _, t := range hops {
		check, err := c.hostKeys.For(ctx, t.Settings, hostkey.Options{Pinned: t.host.HostKey, AcceptNew: c.AcceptNew})
		if err != nil || !check.Known() {
			return t, err
		}
	}
	return nil, nil
}

// HostKey fetches the key of host without logging in to it. If a jump host on the
// way has no key on file, it returns that hop's key instead.
func (c *Client) HostKey(ctx context.Context, host Host) (*HostKey, error) {
	t, err := c.Resolve(ctx, host)
	if err != nil {
		return nil, err
	}
	jump, err := c.firstUnknown(ctx, t.Jumps)
	if err != nil {
		return nil, err
	}
	if jump == nil {
		return c.fetchHostKey(ctx, t)
	}
	// Every look costs some of the server's patience, so the hosts behind it share one.
	key, err, _ := c.fetching.Do(jump.shareKey(), func() (any, error) { return c.fetchHostKey(ctx, jump) })
	return key.(*HostKey), err
}

func (c *Client) fetchHostKey(ctx context.Context, t *Target) (*HostKey, error) {
	h, err := c.newHop(ctx, t)
	if err != nil {
		return nil, err
	}
	_, err = h.attempt(ctx, h.peek)
	if h.evidence.NeedsSSH != "" && systemSSH() != "" {
		_, err = h.attempt(ctx, h.peekWithSSH)
	}
	if h.evidence.Key == nil {
		return nil, h.diagnose(err)
	}
	key := &HostKey{Hop: t.host.Name, Jump: t.jump, Name: h.check.Name(), Key: h.evidence.Key, check: h.check}
	if problem := h.check.Inspect(nil, key.Key); problem != nil && !errors.As(h.diagnose(problem), &key.Problem) {
		return nil, problem
	}
	return key, nil
}

var errSeen = errors.New("only the host key was wanted")

func (h *hop) peek(ctx context.Context, conn net.Conn) (*link, error) {
	config := h.loginConfig()
	config.Verify = func(net.Addr, ssh.PublicKey) (bool, error) { return false, errSeen }
	_, err := h.handshake(ctx, conn, config)
	return nil, err
}

// peekWithSSH watches a key exchange that x/crypto cannot make. With no known
// hosts, ssh stops right after it.
func (h *hop) peekWithSSH(ctx context.Context, conn net.Conn) (*link, error) {
	wire := login.Watch(conn)
	args := []string{"-oStrictHostKeyChecking=yes", "-oUserKnownHostsFile=/dev/null", "-oGlobalKnownHostsFile=/dev/null", "-oPreferredAuthentications=none"}
	refuse := func(string) (string, error) { return "", errNoPrompt }
	m, log, err := master.Start(ctx, master.Config{Program: systemSSH(), Args: append(args, h.systemArgs()...), Route: wire, Ask: refuse})
	if err == nil {
		err = m.Close()
	}
	h.readLog(ctx, wire.Opening(), log, false)
	return nil, errors.Join(&systemError{log.Complaints()}, err)
}
