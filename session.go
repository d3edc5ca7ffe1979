package sshure

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	// sshd frees a session only once its process has ended, so a refusal means
	// "never" only on a link that has had none.
	refusalsBelieved = 4
	// After this many, a link with no session open is taken to allow no more.
	refusalsFinal = 8
	refusalPause  = 10 * time.Millisecond
	longLink      = 5 * time.Millisecond
)

// sessions counts a link's session channels, to queue them at MaxSessions.
type sessions struct {
	mu sync.Mutex
	// open are confirmed, and opening are asked for. peak is the most that were
	// ever open, and so the limit once full is set by a refusal.
	open, opening, peak int
	full                bool
	// last ends the link with its session.
	last bool
	used int
	// spares were asked for ahead of their use, the oldest first.
	spares []*session
	// changed is closed and replaced when a place comes free.
	changed chan struct{}
	// aside is held while a session gets a login of its own. Dropbear allows an
	// address only five at once.
	aside sync.Mutex
}

// A session is a channel that has been asked for.
type session struct {
	ready, closed chan struct{}
	channel       ssh.Channel
	requests      chan *ssh.Request
	err           error
}

// OpenSession opens a channel for one command, shell or subsystem, for callers
// that speak RFC 4254 themselves. It waits its turn when the server's MaxSessions
// is reached. The caller must drain the requests and close the channel.
func (c *Conn) OpenSession(ctx context.Context) (ssh.Channel, <-chan *ssh.Request, error) {
	for refusals := 0; ; {
		s, changed := c.nextSession()
		if s == nil && changed == nil {
			return c.sessionOnNewLogin(ctx)
		}
		if s == nil {
			select {
			case <-changed:
				continue
			case <-ctx.Done():
				return nil, nil, context.Cause(ctx)
			}
		}
		select {
		case <-s.ready:
		case <-ctx.Done():
			go s.discard()
			return nil, nil, context.Cause(ctx)
		}
		var refused *ssh.OpenChannelError
		switch {
		case s.err == nil:
			if c.claim(s) {
				return s.channel, s.requests, nil
			}
		case !errors.As(s.err, &refused):
			return nil, nil, fmt.Errorf("the connection to %s has ended: %w", c.target.host.Name, s.err)
		default:
			refusals++
			open, peak := c.sessions.count()
			if refusals >= refusalsFinal && open == 0 && peak > 0 {
				return c.sessionOnNewLogin(ctx)
			}
			if refusals >= refusalsBelieved && peak == 0 {
				return nil, nil, &LoginError{Hop: c.target.host.Name, Err: s.err, Diagnosis: Diagnosis{
					Cause:   LoginDisabled,
					Message: "the server takes the login but allows no session: " + quote(refused.Message),
					Fix:     "on the host, set MaxSessions above 0 for this user in sshd_config",
				}}
			}
			if refusals > 1 && !sleep(ctx, refusalPause<<min(refusals, refusalsBelieved)) {
				return nil, nil, context.Cause(ctx)
			}
		}
	}
}

// nextSession returns a channel that is open or on its way, or else something to
// wait on. It returns neither where the link can have no further session now.
func (l *link) nextSession() (_ *session, changed <-chan struct{}) {
	q := &l.sessions
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.peak+q.opening > 0 && strings.Contains(l.info.ServerVersion, "tinyssh"):
		return nil, nil
	case q.open+q.opening > 0 && strings.Contains(l.info.ServerVersion, "dropbear_2022"):
		// When one session's process ends, that release closes any other that has no
		// command yet, then runs the command all the same and crashes.
		if !l.info.Interactive {
			return nil, nil
		}
	case len(q.spares) > 0:
		defer func() { q.spares = q.spares[1:] }()
		return q.spares[0], nil
	case !q.full || q.open+q.opening < max(q.peak, 1):
		return l.askForSession(), nil
	}
	if q.changed == nil {
		q.changed = make(chan struct{})
	}
	return nil, q.changed
}

// claim reports whether s is still open. It also opens the next in advance, which
// saves that one a round trip: on a short link, from the second session on.
func (l *link) claim(s *session) bool {
	select {
	case <-s.closed:
		return false
	default:
	}
	q := &l.sessions
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.used++; q.used > 1 || l.info.RoundTrip > longLink {
		l.keepSpares(1)
	}
	return true
}

// OpenAhead opens channels for the next n commands now, which spares each of them
// a round trip. It does not wait, and does nothing where the server would mind.
func (c *Conn) OpenAhead(n int) {
	c.sessions.mu.Lock()
	defer c.sessions.mu.Unlock()
	c.keepSpares(n)
}

// keepSpares is called with the lock held.
func (l *link) keepSpares(n int) {
	q := &l.sessions
	for len(q.spares) < n && !q.full && strings.Contains(l.info.ServerVersion, "OpenSSH") {
		q.spares = append(q.spares, l.askForSession())
	}
}

func (q *sessions) count() (open, peak int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.open, q.peak
}

// askForSession is called with the lock held.
func (l *link) askForSession() *session {
	q := &l.sessions
	q.opening++
	s := &session{ready: make(chan struct{}), closed: make(chan struct{}), requests: make(chan *ssh.Request, 16)}
	go func() {
		var requests <-chan *ssh.Request
		s.channel, requests, s.err = l.ssh.OpenChannel("session", nil)
		q.update(func() {
			if q.opening--; s.err == nil {
				q.open++
				q.peak = max(q.peak, q.open)
			} else {
				q.full = true
				q.spares = slices.DeleteFunc(q.spares, func(spare *session) bool { return spare == s })
			}
		})
		close(s.ready)
		if s.err != nil {
			return
		}
		for request := range requests {
			if request.Type == "keepalive@openssh.com" {
				// sshd asks on any open channel, even a spare one that nobody reads.
				_ = request.Reply(false, nil)
				continue
			}
			s.requests <- request
		}
		close(s.closed)
		q.update(func() { q.open-- })
		close(s.requests)
		if q.last {
			l.close()
		}
	}()
	return s
}

func (q *sessions) update(change func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	change()
	if q.changed != nil {
		close(q.changed)
		q.changed = nil
	}
}

func (s *session) discard() {
	if <-s.ready; s.err == nil {
		_ = s.channel.Close()
		ssh.DiscardRequests(s.requests)
	}
}

// sessionOnNewLogin serves servers that allow one session on a connection.
func (c *Conn) sessionOnNewLogin(ctx context.Context) (ssh.Channel, <-chan *ssh.Request, error) {
	c.sessions.aside.Lock()
	l, err := c.client.login(ctx, c.sameRoute())
	c.sessions.aside.Unlock()
	if err != nil {
		return nil, nil, err
	}
	l.sessions.last = true
	channel, requests, err := (&Conn{link: l, target: c.target}).OpenSession(ctx)
	if err != nil {
		l.close()
	}
	return channel, requests, err
}
