package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"
)

// A handshake is what passes between sending a command and the job's start.
type handshake struct {
	*Process
	plan           *plan
	password       *string
	stdout, stderr *stream
	events         chan event
	sent           chan struct{} // closed when the exec request is answered, or never will be
	sendErr        error
	asked          map[string]bool
	inSudo         bool
	committed      bool // the last sudo is under way, and cannot announce the job
}

// begin sends the command and answers the host until the job starts.
func (p *Process) begin(ctx context.Context, plan *plan, command string, j Job, password *string) (*Process, error) {
	source, errSource := io.Reader(p.streams), io.Reader(p.streams.Stderr())
	if p.relay != nil {
		source, errSource = p.relay.Stdout, p.relay.Stderr
	}
	h := &handshake{
		Process: p, plan: plan, password: password, stdout: newStream(source), stderr: newStream(errSource),
		events: make(chan event), sent: make(chan struct{}), asked: map[string]bool{},
	}
	p.Stdout, p.Stderr = h.stdout, h.stderr
	over := make(chan struct{})
	report := func(e event) {
		if e.name == eventStart || e.name == eventSudo {
			if pid, err := strconv.ParseInt(e.arg, 10, 32); err == nil && pid > 0 && p.pid.CompareAndSwap(0, pid) {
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
	silent := !j.Stdin && len(plan.scripts) == 0 && password == nil
	go func() {
		err := p.session.exec(command, j.Offer)
		if err == nil && silent {
			_ = p.CloseWrite()
		}
		h.sendErr = err
		close(h.sent)
	}()
	err := h.run(ctx)
	close(over)
	if err == nil {
		if !j.Stdin && !silent {
			_ = p.CloseWrite()
		}
		return p, nil
	}
	if !p.session.exited() && !errors.Is(err, ErrRejected) && !errors.Is(err, ErrLost) && !p.Stop(ctx) && ctx.Err() != nil {
		err = fmt.Errorf("%w; %w", err, ErrRunning)
	}
	p.close()
	return nil, err
}

func (h *handshake) run(ctx context.Context) error {
	timeout := time.NewTimer(h.host.Timeout)
	defer timeout.Stop()
	for ended, sent := 0, h.sent; ; {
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
			case eventFlood:
				return h.explain(nil)
			case eventEnd:
				ended++
			}
			if ended == 2 && h.committed {
				return nil // sudo did not ask after all
			}
			if ended == 2 {
				return h.failure(ctx)
			}
		case <-sent:
			if sent = nil; errors.Is(h.sendErr, ErrRejected) {
				return ErrRejected
			}
		case <-timeout.C:
			if h.committed {
				return nil
			}
			return h.explain(nil)
		case <-ctx.Done():
			// What printed text and then outlasted the time limit is the likely reason.
			if noStart, ok := errors.AsType[*NoStartError](h.explain(nil)); ok && noStart.Output != "" && errors.Is(ctx.Err(), context.DeadlineExceeded) {
				return errors.Join(noStart, context.Cause(ctx))
			}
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
	case ctx.Err() != nil, errors.Is(err, ErrLost):
		return err
	}
	return h.explain(nil)
}

func (h *handshake) explain(exit *Exit) error {
	if h.inSudo {
		return SudoRefusal(h.stderr.text())
	}
	return &NoStartError{Output: h.stdout.text() + h.stderr.text(), Exit: exit}
}
