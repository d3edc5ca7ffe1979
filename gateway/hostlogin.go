package gateway

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/sshure/sshure"
)

// A hostLogin is the tool's login to one host, and ours that stands behind it.
type hostLogin struct {
	*upstream
	transport net.Conn
	// neighbours is set where the login may also be serving as a bastion.
	neighbours *Gateway

	turn   sync.Mutex
	conn   *sshure.Conn
	closed bool
}

// connect returns our login, making it anew if it has died.
func (l *hostLogin) connect(ctx context.Context) (*sshure.Conn, error) {
	l.turn.Lock()
	defer l.turn.Unlock()
	if l.closed {
		return nil, net.ErrClosed
	}
	if l.conn == nil || l.conn.Broken() {
		conn, err := l.login(ctx)
		if err != nil {
			return nil, err
		}
		if l.conn != nil {
			l.conn.Close()
		}
		l.conn = conn
	}
	return l.conn, nil
}

func (l *hostLogin) close() {
	l.turn.Lock()
	defer l.turn.Unlock()
	if l.closed = true; l.conn != nil {
		l.conn.Close()
	}
}

// open opens a channel on the login. That is often how a dead link is found out,
// and since nothing has run yet, it is then opened on a new one.
func (l *hostLogin) open(ctx context.Context, channel func(*sshure.Conn) error) error {
	conn, err := l.connect(ctx)
	if err != nil {
		return err
	}
	err = channel(conn)
	if err == nil || ctx.Err() != nil || errors.As(err, new(sshure.Cause)) {
		return err
	}
	select {
	case <-conn.Done():
	case <-time.After(time.Second):
		return err
	}
	if conn, err = l.connect(ctx); err != nil {
		return err
	}
	return channel(conn)
}

func (l *hostLogin) DialContext(ctx context.Context, network, addr string) (net.Conn, error) {
	// From a host, a loopback address means that host, whoever else is listed under it.
	if l.neighbours != nil && network == "tcp" && !isLoopback(addr) {
		if accounts := l.neighbours.listeningAt(addr); len(accounts) > 0 {
			return l.neighbours.answer(ctx, addr, accounts)
		}
	}
	var forward net.Conn
	err := l.open(ctx, func(conn *sshure.Conn) (err error) {
		forward, err = conn.DialContext(ctx, network, addr)
		return err
	})
	return forward, err
}

func (l *hostLogin) Listen(ctx context.Context, network, addr string) (net.Listener, error) {
	conn, err := l.connect(ctx)
	if err != nil {
		return nil, err
	}
	listener, err := conn.Listen(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	// SSH has no way to say that a remote forward is gone but to hang up.
	go func() {
		select {
		case <-conn.Done():
			l.transport.Close()
		case <-ctx.Done():
		}
	}()
	return listener, nil
}

func isLoopback(addr string) bool {
	host, _, _ := net.SplitHostPort(addr)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}
