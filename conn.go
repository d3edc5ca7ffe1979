package sshure

import (
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/identity"
	"github.com/sshure/sshure/internal/login"
	"github.com/sshure/sshure/internal/master"
	"github.com/sshure/sshure/keyring"
)

// A Conn is a login to one host. It is safe for concurrent use.
type Conn struct {
	*link
	target  *Target
	release func()
}

// Info says how a login went.
type Info struct {
	// HostKey is nil only for a connection through the user's own ControlMaster.
	HostKey ssh.PublicKey
	// HostKeyName is the host's name in known_hosts.
	HostKeyName string
	// HostKeyAdded reports whether this login recorded the key.
	HostKeyAdded  bool
	ServerVersion string
	// RoundTrip is the link's delay there and back, jump hosts included, as the login
	// saw it. It is zero through the user's own ControlMaster.
	RoundTrip time.Duration
	// Route is the saved route that was taken. It is zero for the configured one.
	Route keyring.Route
	// FellBack reports whether a saved route failed before that one.
	FellBack bool
	// Attempts are the credentials that were tried. Credential is the one that got
	// in, or the first key if the server wanted several.
	Attempts   []Attempt
	Credential Attempt
	// Jump is the login to the last jump host, if there is one. Do not change it.
	Jump *Info
	// Warnings say what works now and soon won't.
	Warnings []string
	// SystemSSH says why the login went through the system's ssh, if it did.
	SystemSSH string
	// Interactive reports whether another login may cost a prompt or a touch.
	Interactive bool
	// Suspect reports a changed host key that StrictHostKeyChecking let through.
	// As in ssh, such a host gets no passwords and no forwards.
	Suspect bool
}

// Host returns the host as it was asked for.
func (c *Conn) Host() Host { return c.target.host }

// Client returns the client that logged in.
func (c *Conn) Client() *Client { return c.client }

// Target returns the settings that the login used.
func (c *Conn) Target() *Target {
	t := *c.reached
	t.host, t.Ref = c.target.host, c.target.Ref
	return &t
}

// sameRoute is the target of a further login. Another route could lead to another machine.
func (c *Conn) sameRoute() *Target {
	t := c.Target()
	t.next = nil
	return t
}

// Info says how the login went.
func (c *Conn) Info() Info {
	info := c.info
	info.Attempts, info.Warnings = slices.Clone(info.Attempts), slices.Clone(info.Warnings)
	return info
}

// SSH returns x/crypto's client for the connection, which others may share.
func (c *Conn) SSH() *ssh.Client { return c.ssh }

// Done is closed when the connection ends, for whatever reason.
func (c *Conn) Done() <-chan struct{} { return c.done }

// Broken reports whether the connection has failed or been closed. Unlike Done, it
// is true by the time that a channel ends for that reason.
func (c *Conn) Broken() bool { return c.broken() }

// Close lets go of the connection, which ends unless another Conn shares it.
func (c *Conn) Close() error {
	c.release()
	return nil
}

// A link is one SSH connection.
type link struct {
	client  *Client
	reached *Target
	ssh     *ssh.Client
	wire    *login.Wire
	binding *identity.Binding
	// master is set where the system's ssh carries the connection.
	master *master.Master
	info   Info
	done   chan struct{}
	// updating is held while known_hosts takes in the host's other keys.
	updating sync.Mutex

	sessions sessions
	shell    shellState
}

// adopt makes the client responsible for l.
func (c *Client) adopt(l *link) (*link, error) {
	l.client, l.done = c, make(chan struct{})
	go func() {
		_ = l.ssh.Wait()
		_ = l.ssh.Close()
		close(l.done)
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.links, l)
	}()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		_ = l.ssh.Close()
		return nil, net.ErrClosed
	}
	c.links[l] = true
	return l, nil
}

// broken is true from the moment that the connection has failed or been closed.
func (l *link) broken() bool { return l.wire.Broken() }

// updatePatience bounds the wait for a host to prove its other keys.
const updatePatience = time.Second

func (l *link) close() {
	timer := time.AfterFunc(updatePatience, func() { _ = l.ssh.Close() })
	defer timer.Stop()
	l.updating.Lock()
	defer l.updating.Unlock()
	_ = l.ssh.Close()
}
