// Package budget keeps logins from getting this machine banned.
//
// OpenSSH 9.8 and later charge a source address 5 s for a failed login and 1 s
// for a connection that tries none. The balance drains in real time, and above
// 15 s the address is refused, right key or not. Every sshd also drops new
// connections while 10 have yet to log in (MaxStartups). A Budget mirrors both
// limits for all of a user's processes.
package budget

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"
)

const (
	// Charges are a tenth above sshd's, which covers the time it takes to book them.
	failedCharge  = 5500 * time.Millisecond
	touchedCharge = 1100 * time.Millisecond

	// maxFailures is how many failures sshd's 15 s hold.
	maxFailures = 3
	// maxLogins leaves two of MaxStartups' places to other clients.
	maxLogins = 8
	// proofLife is how long a login vouches for others with the same credentials.
	proofLife = 5 * time.Second
	// patience ends the wait for other processes while none of them fails or
	// starts a login: they may sit at a prompt or a silent server, or be suspended.
	patience = 10 * time.Second
)

var (
	// ErrThrottled means that the context ends before a login is safe to try.
	ErrThrottled = errors.New("waiting so that the server does not ban this address")
	// ErrSilent means that a login ahead in the queue timed out unanswered.
	ErrSilent = errors.New("the server did not answer the connection ahead of this one")
)

// Cost says how a connection ended.
type Cost int

// The ways a connection can end.
const (
	Free     Cost = iota // sshd was never reached
	Silent               // nothing answered in time
	LoggedIn             // the login worked
	Touched              // sshd answered, and no credential was tried
	Failed               // credentials were tried and none got in
)

// A Budget paces logins per server. The zero value is ready for concurrent use.
type Budget struct {
	// Dir holds what each server has charged lately. Empty means a folder in
	// the user's cache. If it is unwritable, charges are kept in memory.
	Dir string

	mu      sync.Mutex
	servers map[string]*server
	prune   sync.Once
}

// server is this process's view of one sshd.
type server struct {
	path  string // of its ledger, and the stem of its slots' names
	prune *sync.Once

	mu       sync.Mutex
	ledger   ledger
	logins   int                  // in flight
	unproven int                  // those of them that may well fail
	proved   map[string]time.Time // when each who last got in
	silences int
	changed  chan struct{} // closed and replaced at each release
}

func (b *Budget) server(name string) *server {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := b.servers[name]
	if s == nil {
		if b.servers == nil {
			b.servers = map[string]*server{}
		}
		s = &server{path: ledgerPath(b.Dir, name), prune: &b.prune, proved: map[string]time.Time{}, changed: make(chan struct{})}
		b.servers[name] = s
	}
	return s
}

// A Ticket allows one connection.
type Ticket struct {
	server   *server
	who      string
	unproven bool
	slots    slots
	once     sync.Once
}

// Acquire waits until one more connection to server is safe.
//
// who names the user and the credentials to be offered, and holds no secret.
// Until a who has got in, only as many logins run at once as could all fail.
// A who that has just failed leaves room for one more failure, so that other
// credentials need not wait.
func (b *Budget) Acquire(ctx context.Context, server, who string) (*Ticket, error) {
	s, who := b.server(server), digest(who)
	s.mu.Lock()
	silences, first := s.silences, s.changed
	s.mu.Unlock()
	calmSince := time.Now()
	for poll := 2 * time.Millisecond; ; poll = min(2*poll, 40*time.Millisecond) {
		s.mu.Lock()
		if s.silences != silences {
			s.mu.Unlock()
			return nil, ErrSilent
		}
		if time.Since(calmSince) > patience && s.moving() {
			calmSince = time.Now().Add(-patience / 2)
		}
		ticket, wait := s.admit(who, time.Since(calmSince) > patience)
		calm, changed := s.ledger.debt() == 0, s.changed
		if !calm {
			calmSince = time.Now()
		}
		s.mu.Unlock()
		if ticket != nil {
			return ticket, nil
		}
		if deadline, ok := ctx.Deadline(); ok && wait > 0 && time.Until(deadline) < wait {
			return nil, fmt.Errorf("%w: the next try is safe in %v", ErrThrottled, wait.Truncate(time.Second)+time.Second)
		}
		if err := sleep(ctx, wait+poll/2+rand.N(poll), changed); err != nil {
			// The logins ahead have had at least as long, and none has ended.
			if calm && changed == first && errors.Is(ctx.Err(), context.DeadlineExceeded) {
				return nil, ErrSilent
			}
			return nil, err
		}
	}
}

// admit returns a ticket, or how long it is at least until there can be one.
// With alone set, slots held by other processes do not count.
func (s *server) admit(who string, alone bool) (*Ticket, time.Duration) {
	s.ledger.load(s.path)
	if wait := s.ledger.wait(who); wait > 0 {
		return nil, wait
	}
	t := &Ticket{server: s, who: who, unproven: time.Since(s.proved[who]) > proofLife}
	if s.logins >= maxLogins || t.unproven && s.unproven+s.ledger.spent(who) >= maxFailures {
		return nil, 0
	}
	held := t.slots.take(s.path+"-login", maxLogins, 1) && (!t.unproven || s.insure(t))
	if !held && (!alone || s.ledger.debt() > 0) {
		t.slots.free()
		return nil, 0
	}
	if held {
		t.slots.take(s.beacon(0), maxLogins, 1)
	}
	s.logins++
	if t.unproven {
		s.unproven++
	}
	return t, 0
}

// beacon names the slots held by logins that started in the present span of
// time, or so many spans ago. The names come round again, so there are few.
func (s *server) beacon(ago int64) string {
	const span, names = patience / 2, 16
	return fmt.Sprint(s.path, "-started", (time.Now().UnixNano()/int64(span)-ago)%names, "-")
}

// moving reports whether a login that is under way got its turn lately, so
// that the queue is long and not stuck.
func (s *server) moving() bool {
	var probe slots
	defer probe.free()
	return !probe.take(s.beacon(0), maxLogins, maxLogins) || !probe.take(s.beacon(1), maxLogins, maxLogins)
}

// insure gives t one of the slots that each stand for a possible failure,
// provided that enough others are free to cover the failures already charged.
func (s *server) insure(t *Ticket) bool {
	spent := s.ledger.spent(t.who)
	var cover slots
	defer cover.free()
	if !t.slots.take(s.path+"-risk", maxFailures, 1) || !cover.take(s.path+"-risk", maxFailures, spent) {
		return false
	}
	// A slot's last holder books its failure before it lets go.
	s.ledger.load(s.path)
	return s.ledger.spent(t.who) <= spent
}

// Release ends the ticket, once its connection has logged in or is closed.
// Only the first call counts.
func (t *Ticket) Release(cost Cost) {
	t.once.Do(func() {
		s := t.server
		if cost == Touched || cost == Failed {
			defer s.lockLedger()()
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		switch cost {
		case Free:
		case Silent:
			s.silences++
		case LoggedIn:
			s.proved[t.who] = time.Now()
		case Touched:
			delete(s.proved, t.who)
			s.charge(touchedCharge)
		case Failed:
			delete(s.proved, t.who)
			s.charge(failedCharge, t.who)
		}
		t.slots.free()
		s.logins--
		if t.unproven {
			s.unproven--
		}
		close(s.changed)
		s.changed = make(chan struct{})
	})
}

// WaitFull waits until server has forgotten all failures.
func (b *Budget) WaitFull(ctx context.Context, server string) error {
	s := b.server(server)
	for {
		s.mu.Lock()
		s.ledger.load(s.path)
		debt := s.ledger.debt()
		s.mu.Unlock()
		if debt == 0 {
			return nil
		}
		if err := sleep(ctx, debt, nil); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) error {
	select {
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", ErrThrottled, context.Cause(ctx))
	case <-wake:
	case <-time.After(d):
	}
	return nil
}
