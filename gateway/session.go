package gateway

import (
	"context"
	"io"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/server"
)

// inputGrace is how long a command has to take the rest of its input once the
// tool has closed the session.
const inputGrace = 10 * time.Second

func (l *hostLogin) Session(ctx context.Context, offer ssh.NewChannel) {
	var s session
	var fromHost, fromTool <-chan *ssh.Request
	err := l.open(ctx, func(conn *sshure.Conn) (err error) {
		s.host, fromHost, err = conn.OpenSession(ctx)
		return err
	})
	if err != nil {
		server.Reject(offer, err)
		return
	}
	defer s.host.Close()
	if s.tool, fromTool, err = offer.Accept(); err != nil {
		go ssh.DiscardRequests(fromHost)
		return
	}
	go s.passDown(fromHost)

	// The tool's connection may end with input still on its way, or with a
	// request waiting on a host that has gone silent.
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.passUp(fromTool)
	}()
	select {
	case <-done:
		return
	case <-ctx.Done():
	}
	select {
	case <-done:
	case <-time.After(inputGrace):
	}
}

// A session joins the tool's channel to the host's.
type session struct {
	tool, host ssh.Channel
	// replying is held from a request of the tool's to its reply. A quick
	// command would otherwise close the channel before the tool hears that it began.
	replying sync.Mutex
}

// passUp passes requests and input to the host until the tool's channel closes.
func (s *session) passUp(requests <-chan *ssh.Request) {
	sent := make(chan struct{})
	started := false
	for request := range requests {
		// These ask the host to open channels back, which a login that is shared cannot tell apart.
		if request.Type == "auth-agent-req@openssh.com" || request.Type == "x11-req" {
			_ = request.Reply(false, nil)
			continue
		}
		s.replying.Lock()
		pass(s.host, request)
		s.replying.Unlock()

		// Input waits for the command, since sshd loses an end of input that overtakes it.
		if !started && (request.Type == "exec" || request.Type == "shell" || request.Type == "subsystem") {
			started = true
			go func() {
				defer close(sent)
				_, _ = io.Copy(s.host, s.tool)
				_ = s.host.CloseWrite()
			}()
		}
	}
	if started {
		select {
		case <-sent:
		case <-time.After(inputGrace):
		}
	}
}

// passDown passes output and the exit status to the tool, and then closes its
// channel. If the link dies there is no status, as without the gateway.
func (s *session) passDown(requests <-chan *ssh.Request) {
	var notices, output sync.WaitGroup
	notices.Go(func() {
		for request := range requests {
			pass(s.tool, request)
		}
	})
	output.Go(func() { _, _ = io.Copy(s.tool.Stderr(), s.host.Stderr()) })
	_, _ = io.Copy(s.tool, s.host)
	output.Wait()
	_ = s.tool.CloseWrite()
	notices.Wait()

	s.replying.Lock()
	defer s.replying.Unlock()
	s.tool.Close()
}

func pass(to ssh.Channel, request *ssh.Request) {
	ok, _ := to.SendRequest(request.Type, request.WantReply, request.Payload)
	_ = request.Reply(ok, nil)
}
