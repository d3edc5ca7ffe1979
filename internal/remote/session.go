package remote

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync/atomic"

	"golang.org/x/crypto/ssh"
)

// An Exit is how a job ended.
type Exit struct {
	Code   int    // -1 after a signal
	Signal string // without "SIG"
}

// ErrLost means that the session ended without the job's exit status, or
// perhaps without all of its output.
var ErrLost = errors.New("the connection was lost")

// ErrRejected means that the server turned down the request to run a command.
var ErrRejected = errors.New("the server refuses to run commands")

// A session is one exec request and its outcome.
type session struct {
	channel ssh.Channel
	status  chan struct{} // closed when the status is in, though output may still come
	done    chan struct{} // closed with the channel; exit and err are then set
	exit    Exit
	err     error
}

func (h *Host) open(ctx context.Context) (*session, error) {
	channel, requests, err := h.Open(ctx)
	if err != nil {
		return nil, err
	}
	s := &session{channel: channel, status: make(chan struct{}), done: make(chan struct{}), err: ErrLost}
	go func() {
		defer close(s.done)
		for request := range requests {
			s.note(request)
		}
		// sshd sends the status as soon as it has it, ahead of the last output.
		if h.Broken() {
			s.err = ErrLost
		}
		_ = channel.Close() // gives the session's place back
	}()
	return s, nil
}

func (s *session) exited() bool {
	select {
	case <-s.status:
		return true
	default:
		return false
	}
}

func (s *session) note(request *ssh.Request) {
	if exit, ok := ExitOf(request); ok && !s.exited() {
		s.exit, s.err = exit, nil
		close(s.status)
	}
	_ = request.Reply(false, nil)
}

// ExitOf reads a request of RFC 4254, section 6.10, if it is one.
func ExitOf(request *ssh.Request) (Exit, bool) {
	var status struct{ Code uint32 }
	var signal struct {
		Name string
		Rest []byte `ssh:"rest"`
	}
	switch {
	case request.Type == "exit-status" && ssh.Unmarshal(request.Payload, &status) == nil:
		return Exit{Code: int(status.Code)}, true
	case request.Type == "exit-signal" && ssh.Unmarshal(request.Payload, &signal) == nil:
		return Exit{Code: -1, Signal: signal.Name}, true
	}
	return Exit{}, false
}

// Offer sends NAME=value pairs, which the server takes if its AcceptEnv allows.
func Offer(channel ssh.Channel, environment []string) {
	for _, variable := range environment {
		name, value, _ := strings.Cut(variable, "=")
		_, _ = channel.SendRequest("env", false, ssh.Marshal(struct{ Name, Value string }{name, value}))
	}
}

func (s *session) exec(command string, environment []string) error {
	Offer(s.channel, environment)
	ok, err := s.channel.SendRequest("exec", true, ssh.Marshal(struct{ Command string }{command}))
	switch {
	case err != nil:
		return ErrLost
	case !ok:
		return ErrRejected
	}
	return nil
}

func (s *session) signal(name string) {
	_, _ = s.channel.SendRequest("signal", false, ssh.Marshal(struct{ Name string }{name}))
}

// A Process is a job that has started. Its output must be read to the end, or
// the process stopped.
type Process struct {
	Stdout, Stderr io.Reader

	host    *Host
	session *session
	streams ssh.Channel // the session's own channel, or the relay's beside a terminal
	relay   *Process
	sudo    bool
	pid     atomic.Int64  // of the login shell, which leads the job's processes
	known   chan struct{} // closed once pid is set
}

// Write sends input to the job.
func (p *Process) Write(data []byte) (int, error) { return p.streams.Write(data) }

// CloseWrite ends the job's input. It must not overlap a Write.
func (p *Process) CloseWrite() error { return p.streams.CloseWrite() }

// Wait returns when the job has ended and all its output has arrived.
func (p *Process) Wait(ctx context.Context) (Exit, error) {
	if p.relay != nil {
		if _, err := p.relay.Wait(ctx); err != nil {
			return Exit{}, err
		}
	}
	select {
	case <-p.session.done:
		return p.session.exit, p.session.err
	case <-ctx.Done():
		return Exit{}, context.Cause(ctx)
	}
}

// close gives up the job's sessions. It does not wait, since a write to a
// stalled link can block.
func (p *Process) close() {
	go func() {
		_ = p.session.channel.Close()
		_ = p.streams.Close()
	}()
}
