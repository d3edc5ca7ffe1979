package sshure

import (
	"cmp"
	"context"
	"net"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/singleflight"

	"github.com/sshure/sshure/internal/budget"
	"github.com/sshure/sshure/internal/hostkey"
	"github.com/sshure/sshure/internal/identity"
	"github.com/sshure/sshure/keyring"
	"github.com/sshure/sshure/sshconfig"
)

const (
	defaultLoginTimeout = 30 * time.Second
	defaultKeepAlive    = 15 * time.Second
)

// A Client logs in to hosts. The zero value behaves as ssh -o BatchMode=yes does.
// It is safe for concurrent use. Its fields must not change after its first use.
type Client struct {
	// ConfigFile is ssh's -F. The default is the user's file and the system's.
	ConfigFile string
	// Options are ssh's -o. They win over a Host's fields, and as in ssh they do
	// not apply to jump hosts.
	Options []string
	// Keyring holds the managed keys. The default is the folder that SSHURE_STATE
	// names, or ~/.ssh/sshure. A login reads it and never creates it.
	Keyring *keyring.Keyring
	// Password is for hosts that have none of their own. No jump host gets it.
	Password Secret
	// AcceptNew records unknown host keys. A changed key is still refused.
	AcceptNew bool
	// Prompt asks the user a question. Calls never overlap, and the time that they
	// take does not count against LoginTimeout. The default is to ask nothing.
	Prompt func(context.Context, Prompt) (string, error)
	// LoginTimeout limits the login at each hop. The default is 30 seconds.
	LoginTimeout time.Duration
	// KeepAlive stands in for a ServerAliveInterval that is not set. The default is
	// 15 seconds, so that work never waits for ever on a dead link. A negative
	// value leaves it off, as ssh does.
	KeepAlive time.Duration
	// CacheDir is where processes share their count of failed logins. The default
	// is a folder in the user's cache.
	CacheDir string
	// Pace says how [Each] spreads work.
	Pace Pace

	once     sync.Once
	state    *keyring.Keyring
	stateErr error
	budget   budget.Budget
	hostKeys hostkey.Verifier
	keyFiles identity.Files
	fetching singleflight.Group
	// asking holds a token while a prompt is open.
	asking chan struct{}

	mu      sync.Mutex
	configs map[string]*sshconfig.Config
	shared  map[string]*share
	links   map[*link]bool
	typed   map[typedKey]Secret
	closed  bool
}

func (c *Client) setUp() {
	c.once.Do(func() {
		c.budget.Dir, c.asking = c.CacheDir, make(chan struct{}, 1)
		c.configs, c.shared = map[string]*sshconfig.Config{}, map[string]*share{}
		c.links, c.typed = map[*link]bool{}, map[typedKey]Secret{}
		if c.state = c.Keyring; c.state == nil {
			c.state, c.stateErr = keyring.Open("")
		}
	})
}

// State returns the keyring in use: the Keyring field, or the default one.
func (c *Client) State() (*keyring.Keyring, error) {
	c.setUp()
	return c.state, c.stateErr
}

func (c *Client) loginTimeout() time.Duration { return cmp.Or(c.LoginTimeout, defaultLoginTimeout) }

// Connect returns a connection to the host that name stands for, logging in
// unless the client already has one. It lasts until every Conn that shares it, or
// the client, is closed; ctx limits only the login.
func (c *Client) Connect(ctx context.Context, name string) (*Conn, error) {
	return c.ConnectHost(ctx, Host{Name: name})
}

// ConnectHost is [Client.Connect] for a host with settings of its own.
func (c *Client) ConnectHost(ctx context.Context, host Host) (*Conn, error) {
	target, err := c.Resolve(ctx, host)
	if err != nil {
		return nil, err
	}
	return c.share(ctx, target, c.loginOrJoin)
}

// Login is like [Client.Connect], but always makes a new connection to the host,
// as a test of whether a login still works must. Jump hosts are still shared.
func (c *Client) Login(ctx context.Context, name string) (*Conn, error) {
	return c.LoginHost(ctx, Host{Name: name})
}

// LoginHost is [Client.Login] for a host with settings of its own.
func (c *Client) LoginHost(ctx context.Context, host Host) (*Conn, error) {
	target, err := c.Resolve(ctx, host)
	if err != nil {
		return nil, err
	}
	return c.LoginTarget(ctx, target)
}

// LoginTarget is [Client.Login] for a host that [Client.Resolve] has returned.
func (c *Client) LoginTarget(ctx context.Context, target *Target) (*Conn, error) {
	l, err := c.login(ctx, target)
	if err != nil {
		return nil, err
	}
	return &Conn{link: l, target: target, release: sync.OnceFunc(l.close)}, nil
}

// WaitBudget waits until the host's sshd has forgotten our failed logins, so that
// work which may need a few cannot get this address banned.
func (c *Client) WaitBudget(ctx context.Context, host Host) error {
	target, err := c.Resolve(ctx, host)
	if err != nil {
		return err
	}
	return c.budget.WaitFull(ctx, target.server())
}

// Close ends all of the client's connections.
func (c *Client) Close() error {
	c.setUp()
	c.mu.Lock()
	links := c.links
	c.links, c.closed = nil, true
	for _, s := range c.shared {
		s.cancel(net.ErrClosed)
	}
	c.mu.Unlock()
	var closing sync.WaitGroup
	for l := range links {
		closing.Go(l.close)
	}
	closing.Wait()
	return nil
}

// Dial logs in to the host that name stands for as a zero [Client] does, and
// returns x/crypto's own client. Closing that also closes any jump hosts.
func Dial(ctx context.Context, name string) (*ssh.Client, error) {
	client := new(Client)
	conn, err := client.Connect(ctx, name)
	if err != nil {
		_ = client.Close()
		return nil, err
	}
	go func() {
		<-conn.Done()
		_ = client.Close()
	}()
	return conn.SSH(), nil
}
