// Package remote is how a job goes to a host and its answer comes back.
//
// sshd gives a command to the account's login shell, which may be any shell,
// may print text first, and may be replaced by a forced command. So each job is
// wrapped in text that all shells read alike, and announces itself with a nonce
// on both output streams. What comes before the nonce is noise, no input is
// sent before it, and a session that ends without it did not run the job.
package remote

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

// A Host starts jobs over one connection, and remembers what it learns about
// the account. It is safe for concurrent use.
type Host struct {
	// Open opens a session channel.
	Open func(context.Context) (ssh.Channel, <-chan *ssh.Request, error)
	// Broken reports whether the connection has failed.
	Broken func() bool
	// Password returns the password for sudo, if there is one.
	Password func(context.Context) (string, bool, error)
	// Spare logs in again, to stop a job when Open has no session left.
	Spare func(context.Context) (*Host, io.Closer, error)
	// Timeout bounds the wait for a job to announce itself.
	Timeout time.Duration
	// Limit is the length of the longest command that the server takes.
	Limit int
	// Root says that the login is root's, which saves asking the host.
	Root bool

	stopping       bool // its jobs stop other jobs, and are not stopped in turn
	csh, root, tty atomic.Bool
	password       atomic.Pointer[string] // one that sudo accepted
	pairing        turn                   // held while a job opens two sessions
	asking         turn                   // held while a password is untried
	refused        error                  // guarded by asking: sudo refused the password
}

// A NoStartError says that something other than the job answered.
type NoStartError struct {
	Output string // the start of what it printed
	Exit   *Exit  // nil if it was still running
}

func (e *NoStartError) Error() string { return "the command did not start: " + e.Output }

// ErrRunning marks an error after which the job may still be running.
var ErrRunning = errors.New("the command may still be running")

// errAgain means that nothing ran, and that another try will go better.
var errAgain = errors.New("the host keeps asking for another try")

// Start returns once the job runs. It tries again only where the host has shown
// that nothing ran.
func (h *Host) Start(ctx context.Context, j Job) (*Process, error) {
	if err := j.check(); err != nil {
		return nil, err
	}
	for range 3 {
		start := h.startPlain
		if j.Sudo && !h.Root && !h.root.Load() {
			start = h.startSudo
		}
		if p, err := start(ctx, j); !errors.Is(err, errAgain) {
			return p, err
		}
	}
	return nil, &NoStartError{Output: errAgain.Error()}
}

func (h *Host) startPlain(ctx context.Context, j Job) (*Process, error) {
	plan := newPlan(h.Limit, h.csh.Load())
	command := plan.command(j)
	p, err := h.newProcess(ctx)
	if err != nil {
		return nil, err
	}
	return p.begin(ctx, plan, command, j, nil)
}

func (h *Host) newProcess(ctx context.Context) (*Process, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	s, err := h.open(ctx)
	if err != nil {
		return nil, err
	}
	return &Process{host: h, session: s, streams: s.channel, known: make(chan struct{})}, nil
}
