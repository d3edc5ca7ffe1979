package sshure

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/budget"
	"github.com/sshure/sshure/internal/hostkey"
	"github.com/sshure/sshure/internal/identity"
	"github.com/sshure/sshure/internal/login"
	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/internal/transport"
	"github.com/sshure/sshure/keyring"
	"github.com/sshure/sshure/sshconfig"
)

// A hop is the login to one host on a route.
type hop struct {
	*Target
	client  *Client
	trace   Trace
	through *Conn
	check   *hostkey.Check
	ours    []*identity.Identity
	// reason says why the system's ssh is used.
	reason    string
	hasTicket func() bool
	// skip and earlier are the keys that a connection before this one dealt with.
	skip    []ssh.PublicKey
	earlier []*login.Offer

	// The rest belongs to the latest connection.
	clock    *clock
	proxy    *transport.Command
	dialled  bool
	evidence *login.Evidence
}

// newHop logs in to the jump hosts before t.
func (c *Client) newHop(ctx context.Context, t *Target) (h *hop, err error) {
	h = &hop{Target: t, client: c, trace: traceOf(ctx), hasTicket: sync.OnceValue(func() bool { return hasKerberosTicket(ctx) })}
	if n := len(t.Jumps); n > 0 {
		if h.through, err = c.jumpHost(ctx, t.Jumps[n-1]); err != nil {
			return nil, err
		}
	}
	options := hostkey.Options{Pinned: t.host.HostKey, AcceptNew: c.AcceptNew}
	if c.canAsk(t) {
		options.Ask = func(question, fingerprint string) (bool, error) { return h.askHostKey(ctx, question, fingerprint) }
	}
	if h.check, err = c.hostKeys.For(ctx, t.Settings, options); err != nil {
		return nil, err
	}
	h.ours = managed(t.keys)
	for _, signer := range t.host.Signers {
		h.ours = append(h.ours, identity.FromSigner(identity.Memory, identity.Describe(signer.PublicKey(), ""), signer))
	}
	return h, nil
}

func managed(keys []keyring.Candidate) []*identity.Identity {
	var ids []*identity.Identity
	for _, key := range keys {
		id := &identity.Identity{Kind: identity.Managed, Name: key.Source, Err: key.Err}
		if key.Err == nil {
			id = identity.FromSigner(identity.Managed, key.Source, key.Signer)
		}
		id.Archived = key.Archived
		ids = append(ids, id)
	}
	return ids
}

// keysAt finds the managed keys of a machine that has changed both its name and its
// address, by the host key that it has proved.
func (h *hop) keysAt(ctx context.Context, hostKey ssh.PublicKey) []*identity.Identity {
	if h.client.state == nil {
		return nil
	}
	keys, err := h.client.state.KeysAt(ctx, h.Settings.User, keyring.PublicKeyOf(pubkey.Plain(hostKey)))
	if err != nil {
		keys = []keyring.Candidate{{Source: h.client.state.String(), Err: err}}
	}
	return managed(slices.DeleteFunc(keys, func(key keyring.Candidate) bool { return h.looksUp(key.Source) }))
}

// looksUp reports whether the host's name or address leads to a managed key.
func (h *hop) looksUp(source string) bool {
	return slices.ContainsFunc(h.keys, func(key keyring.Candidate) bool { return key.Source == source })
}

// attempt makes one connection, within the budget and the time limit.
func (h *hop) attempt(ctx context.Context, connect func(context.Context, net.Conn) (*link, error)) (*link, error) {
	h.evidence, h.proxy, h.dialled = new(login.Evidence), nil, false
	limit := h.loginLimit()
	queued, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	ticket, err := h.client.budget.Acquire(queued, h.server(), h.who())
	if err != nil {
		return nil, err
	}
	ctx, clock, stop := startClock(ctx, limit)
	defer stop()
	h.clock = clock

	var l *link
	conn, err := h.dial(ctx)
	if h.dialled = err == nil; h.dialled {
		l, err = connect(ctx, conn)
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	switch e := h.evidence; {
	case err == nil:
		ticket.Release(budget.LoggedIn)
	case slices.ContainsFunc(e.Offers, func(o *login.Offer) bool { return o.Sent || o.Method == login.Interactive }):
		ticket.Release(budget.Failed)
	case e.Version != "":
		ticket.Release(budget.Touched)
	case timedOut(err):
		ticket.Release(budget.Silent)
	default:
		ticket.Release(budget.Free)
	}
	return l, err
}

// loginLimit leaves room for all that ConnectTimeout and ConnectionAttempts allow.
func (h *hop) loginLimit() time.Duration {
	each, retries := h.Settings.Duration(sshconfig.ConnectTimeout), max(0, h.Settings.Int(sshconfig.ConnectionAttempts)-1)
	return max(h.client.loginTimeout(), each) + time.Duration(retries)*(each+redialPause)
}

func timedOut(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || os.IsTimeout(err)
}

// who names the user and the credentials for the budget, with no secret.
func (h *hop) who() string {
	s := h.Settings
	who := fmt.Sprint(s.User, s.List(sshconfig.IdentityFile), s.List(sshconfig.CertificateFile), identity.AgentPath(s), h.client.password(h.Target) != nil)
	if h.host.OnlyKey != nil {
		return who + ssh.FingerprintSHA256(h.host.OnlyKey)
	}
	for _, id := range h.ours {
		who += id.Name
	}
	return who
}
