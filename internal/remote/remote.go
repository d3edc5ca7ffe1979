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
	"fmt"
	"io"
	"strconv"
	"sync"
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

	stopping       bool // its jobs stop other jobs, and are not stopped in turn
	csh, root, tty atomic.Bool
	password       atomic.Pointer[string] // one that sudo accepted
	asking         sync.Mutex             // held while a password is untried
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

// errAgain means that nothing ran, and the Host has learnt what to do instead.
var errAgain = errors.New("the host keeps asking for another try")

// Start returns once the job runs. It tries again only where the host has shown
// that nothing ran.
func (h *Host) Start(ctx context.Context, j Job) (*Process, error) {
	if err := j.check(); err != nil {
		return nil, err
	}
	for range 3 {
		start := h.startPlain
		if j.Sudo && !h.root.Load() {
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
	return p.begin(ctx, plan, command, j.Stdin, nil)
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

// A handshake is what passes between sending a command and the job's start.
type handshake struct {
	*Process
	plan           *plan
	password       *string
	stdout, stderr *stream
	events         chan event
	sent           chan error
	asked          map[string]bool
	inSudo         bool
	committed      bool // the last sudo is under way, and cannot announce the job
}

// begin sends the command and answers the host until the job starts.
func (p *Process) begin(ctx context.Context, plan *plan, command string, stdin bool, password *string) (*Process, error) {
	source, errSource := io.Reader(p.streams), io.Reader(p.streams.Stderr())
	if p.relay != nil {
		source, errSource = p.relay.Stdout, p.relay.Stderr
	}
	h := &handshake{
		Process: p, plan: plan, password: password, stdout: newStream(source), stderr: newStream(errSource),
		events: make(chan event), sent: make(chan error, 1), asked: map[string]bool{},
	}
	p.Stdout, p.Stderr = h.stdout, h.stderr
	over := make(chan struct{})
	report := func(e event) {
		if e.name == eventStart || e.name == eventSudo {
			if pid, err := strconv.ParseInt(e.arg, 10, 32); err == nil && pid > 1 && p.pid.CompareAndSwap(0, pid) {
				close(p.known)
			}
		}
		select {
		case h.events <- e:
		case <-over:
		}
	}
	go h.stdout.scan(plan.token(), report, eventStart, eventStdout)
	go h.stderr.scan(plan.token(), report, eventStderr, eventLast)

	// With nothing to say, say so at once: that also ends a forced command that
	// waits for input.
	silent := !stdin && len(plan.scripts) == 0 && password == nil
	go func() {
		err := p.session.exec(command)
		if err == nil && silent {
			_ = p.CloseWrite()
		}
		h.sent <- err
	}()
	err := h.run(ctx)
	close(over)
	if err == nil {
		if !stdin && !silent {
			_ = p.CloseWrite()
		}
		return p, nil
	}
	if !p.session.exited.Load() && !errors.Is(err, errRejected) && !errors.Is(err, ErrLost) && !p.Stop(ctx) && ctx.Err() != nil {
		err = fmt.Errorf("%w; %w", err, ErrRunning)
	}
	p.close()
	return nil, err
}

func (h *handshake) run(ctx context.Context) error {
	timeout := time.NewTimer(h.host.Timeout)
	defer timeout.Stop()
	for ended := 0; ; {
		select {
		case e := <-h.events:
			switch e.name {
			case eventStart:
				return nil
			case eventLast:
				return h.answer(ctx, e)
			case eventAsk, eventRead:
				if err := h.answer(ctx, e); err != nil {
					return err
				}
				timeout.Reset(h.host.Timeout)
			case eventCsh:
				h.host.csh.Store(true)
				_, _ = h.ended(ctx)
				return errAgain
			case eventRoot:
				h.host.root.Store(true)
				_, _ = h.ended(ctx)
				return errAgain
			case eventSudo:
				h.inSudo = true
			case eventStdout:
				h.committed = true
				ended++
			case eventEnd:
				ended++
			}
			if ended == 2 && h.committed {
				return nil // sudo did not ask after all
			}
			if ended == 2 {
				return h.failure(ctx)
			}
		case err := <-h.sent:
			if errors.Is(err, errRejected) {
				return errors.Join(&NoStartError{Output: err.Error(), Exit: &Exit{Code: 1}}, err)
			}
		case <-timeout.C:
			if h.committed {
				return nil
			}
			return h.explain(nil)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// answer sends the script or the password that the host asks for.
func (h *handshake) answer(ctx context.Context, e event) error {
	var text string
	again := h.asked[e.name+e.arg]
	h.asked[e.name+e.arg] = true
	switch n, err := strconv.Atoi(e.arg); {
	case e.name == eventRead && !again && err == nil && n >= 0 && n < len(h.plan.scripts):
		text = h.plan.scripts[n]
	case e.name == eventRead || h.password == nil:
		return h.explain(nil)
	case again:
		_ = h.CloseWrite()
		_, _ = h.ended(ctx)
		return &SudoError{Reason: SudoWrongPassword}
	default:
		text = *h.password + "\n"
	}
	written := make(chan struct{})
	go func() {
		_, _ = io.WriteString(h.Process, text) // a failure shows as the end of the streams
		close(written)
	}()
	select {
	case <-written:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// ended waits a little for a session that has no more to say.
func (h *handshake) ended(ctx context.Context) (Exit, error) {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	return h.Wait(ctx)
}

// failure explains a session whose streams ended before the job began.
func (h *handshake) failure(ctx context.Context) error {
	exit, err := h.ended(ctx)
	switch {
	case err == nil:
		return h.explain(&exit)
	case ctx.Err() != nil, errors.Is(err, ErrLost) && h.host.Broken():
		return err
	}
	return h.explain(nil)
}

func (h *handshake) explain(exit *Exit) error {
	if h.inSudo {
		return sudoRefusal(h.stderr.text())
	}
	return &NoStartError{Output: h.stdout.text() + h.stderr.text(), Exit: exit}
}
