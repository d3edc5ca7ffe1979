// Package server is the in-process SSH server under the gateway, the demo and
// sshuretest. It speaks the connection protocol, and leaves what a session or a
// forward leads to to a [Backend]. [Practice] is a whole host made from it.
package server

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
)

// ErrProhibited marks a refusal by policy, as opposed to a failure.
var ErrProhibited = errors.New("refused")

// A Backend serves one login. The text of a failed dial reaches the client.
type Backend interface {
	// Session accepts or rejects the channel, and returns when the session is over.
	Session(ctx context.Context, channel ssh.NewChannel)
	DialContext(ctx context.Context, network, addr string) (net.Conn, error)
	Listen(ctx context.Context, network, addr string) (net.Listener, error)
}

// loginGrace is how long a client may take to log in, as in sshd.
const loginGrace = 2 * time.Minute

// Accept handles each of listener's connections on its own goroutine, and closes
// it afterwards. When ctx ends it closes them all and the listener, and returns
// once the handlers have.
func Accept(ctx context.Context, listener net.Listener, handle func(net.Conn)) {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	defer listener.Close()
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	for {
		conn, err := listener.Accept()
		if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Temporary() {
			time.Sleep(50 * time.Millisecond) // out of descriptors, for now
			continue
		}
		if err != nil {
			return
		}
		handlers.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { conn.Close() })()
			handle(conn)
		})
	}
}

// Serve speaks SSH on transport until it is closed. Once the client has logged
// in, backend is asked what serves it.
func Serve(ctx context.Context, transport net.Conn, config *ssh.ServerConfig, backend func(user string) Backend) {
	grace := time.AfterFunc(loginGrace, func() { transport.Close() })
	conn, channels, requests, err := ssh.NewServerConn(transport, config)
	grace.Stop()
	if err != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	l := &login{conn: conn, backend: backend(conn.User()), listeners: map[string]net.Listener{}}
	l.work.Go(func() {
		for request := range requests {
			l.answer(ctx, request)
		}
	})
	for channel := range channels {
		l.work.Go(func() { l.open(ctx, channel) })
	}
	cancel()
	l.work.Wait()
}

// Reject refuses a channel with err's text, on one line.
func Reject(channel ssh.NewChannel, err error) {
	reason := ssh.ConnectionFailed
	if errors.Is(err, ErrProhibited) {
		reason = ssh.Prohibited
	}
	_ = channel.Reject(reason, strings.Join(strings.Fields(err.Error()), " "))
}

type login struct {
	conn      ssh.Conn
	backend   Backend
	work      sync.WaitGroup
	listeners map[string]net.Listener // by the address that the client knows
}
