package sshure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/budget"
	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/internal/hostkey"
	"github.com/sshure/sshure/internal/identity"
	"github.com/sshure/sshure/internal/login"
	"github.com/sshure/sshure/internal/transport"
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
	reason string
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
	h = &hop{Target: t, client: c, trace: traceOf(ctx)}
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
	for _, key := range t.keys {
		id := &identity.Identity{Kind: identity.Managed, Name: key.Source, Err: key.Err}
		if key.Err == nil {
			id = identity.FromSigner(identity.Managed, key.Source, key.Signer)
		}
		id.Archived = key.Archived
		h.ours = append(h.ours, id)
	}
	for _, signer := range t.host.Signers {
		h.ours = append(h.ours, identity.FromSigner(identity.Memory, identity.Describe(signer.PublicKey(), ""), signer))
	}
	return h, nil
}

// attempt makes one connection, within the budget and the time limit.
func (h *hop) attempt(ctx context.Context, connect func(context.Context, net.Conn) (*link, error)) (*link, error) {
	h.evidence, h.proxy, h.dialled = new(login.Evidence), nil, false
	limit := max(h.client.loginTimeout(), h.Settings.Duration(sshconfig.ConnectTimeout))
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

// native logs in with x/crypto.
func (h *hop) native(ctx context.Context, conn net.Conn) (*link, error) {
	config := h.loginConfig()
	config.Password = h.client.password(h.Target)
	session, err := h.handshake(ctx, conn, config)
	if err != nil {
		if slices.ContainsFunc(h.evidence.Offers, func(o *login.Offer) bool { return o.Identity == nil && o.Refused }) {
			h.client.remember(h.Target, AskPassword, nil)
		}
		return nil, err
	}
	if typed := h.evidence.Typed; typed != nil {
		h.client.remember(h.Target, AskPassword, Password(typed()))
	}
	if h.check.Added() {
		h.trace.Note(h.host.Name, fmt.Sprintf("recorded the %s key of %s", h.evidence.Key.Type(), h.check.Name()))
	}

	l := &link{reached: h.Target, wire: session.Wire, binding: session.Binding, info: h.info()}
	none := make(chan *ssh.Request)
	close(none)
	l.ssh = ssh.NewClient(session.Conn, session.Channels, none)
	go h.serve(l, session)
	return l, nil
}

// handshake runs config over conn. As in ssh, ConnectTimeout lasts until the
// server has shown its key.
func (h *hop) handshake(ctx context.Context, conn net.Conn, config login.Config) (session *login.Session, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	limit, verify := h.connectLimit(), config.Verify
	timer := time.AfterFunc(limit, func() { cancel(timeUp(limit)) })
	defer timer.Stop()
	config.Verify = func(remote net.Addr, key ssh.PublicKey) (bool, error) {
		if timer.Stop(); h.routeName() != "" {
			remote = nil
		}
		return verify(remote, key)
	}
	session, h.evidence, err = login.Run(ctx, conn, config)
	return session, err
}

func (h *hop) loginConfig() login.Config {
	name, start := h.host.Name, time.Now()
	config := login.Config{
		Settings:          h.Settings,
		HostKeyAlgorithms: h.check.Algorithms(),
		Verify: func(remote net.Addr, key ssh.PublicKey) (bool, error) {
			err := h.check.Verify(remote, key)
			return h.check.Suspect(), err
		},
		Keys:    &identity.Sources{Settings: h.Settings, Files: &h.client.keyFiles, Ours: h.ours, Pause: h.clock.pause},
		Only:    h.host.OnlyKey,
		Probe:   h.host.Probe,
		Skip:    h.skip,
		Foreign: h.methodNeedsSSH,
		OnReady: func(e *login.Evidence) {
			h.trace.Handshake(name, Handshake{escape.Line(e.Version), e.Key, e.Algorithms, escapeAll(e.Methods), time.Since(start)})
		},
		OnOffer:  func(o *login.Offer) { h.trace.Attempt(name, attemptOf(o)) },
		OnBanner: func(text string) { h.trace.Banner(name, escape.Text(text)) },
		Note:     func(text string) { h.trace.Note(name, text) },
	}
	if h.client.canAsk(h.Target) {
		config.Keys.Passphrase = h.askPassphrase
		config.Ask = func(ctx context.Context, method, question string, echo bool) (string, error) {
			if method == login.Password {
				return h.ask(ctx, AskPassword, question, echo)
			}
			return h.ask(ctx, AskChallenge, question, echo)
		}
	}
	return config
}

// serve keeps the link alive and answers the server's global requests, among them
// the list of host keys that x/crypto's client would discard.
func (h *hop) serve(l *link, session *login.Session) {
	done := make(chan struct{})
	defer close(done)
	if interval := h.keepAlive(); interval > 0 {
		go session.Wire.KeepAlive(session.Conn, interval, cmp.Or(h.Settings.Int(sshconfig.ServerAliveCountMax), 1), done)
	}
	updated := false
	for request := range session.Requests {
		_ = request.Reply(false, nil)
		if request.Type == "hostkeys-00@openssh.com" && !updated {
			updated = true
			l.updating.Lock()
			go func() {
				defer l.updating.Unlock()
				if err := h.check.Update(session.Conn, request.Payload); err != nil {
					h.trace.Note(h.host.Name, "UpdateHostKeys: "+escape.Line(err.Error()))
				}
			}()
		}
	}
}

func (h *hop) keepAlive() time.Duration {
	if h.Settings.Origin(sshconfig.ServerAliveInterval) == (sshconfig.Origin{}) {
		return max(0, cmp.Or(h.client.KeepAlive, defaultKeepAlive))
	}
	return h.Settings.Duration(sshconfig.ServerAliveInterval)
}

func escapeAll(texts []string) []string {
	out := make([]string, len(texts))
	for i, text := range texts {
		out[i] = escape.Line(text)
	}
	return out
}
