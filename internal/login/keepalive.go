package login

import (
	"bytes"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

// ErrSilent ends a connection whose keepalives went unanswered.
var ErrSilent = errors.New("the server stopped answering")

// KeepAlive asks for a sign of life after each quiet interval, and closes conn
// when that many asks in a row got none. Any byte counts as an answer, so a busy
// link is never taken for a dead one. It returns when done is closed.
func (w *Wire) KeepAlive(conn ssh.Conn, interval time.Duration, asks int, done <-chan struct{}) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	var asking atomic.Bool
	for seen, quiet := w.reads.Load(), 0; ; {
		select {
		case <-done:
			return
		case <-ticker.C:
		}
		if now := w.reads.Load(); now != seen {
			seen, quiet = now, 0
			continue
		}
		if quiet++; quiet > asks {
			w.silent.Store(true)
			_ = conn.Close()
			return
		}
		if !asking.Swap(true) {
			go func() {
				defer asking.Store(false)
				ping(conn)
			}()
		}
	}
}

// ping asks for something that the server refuses. tinysshd answers a global request
// with "unimplemented", on which x/crypto ends the connection.
func ping(conn ssh.Conn) {
	const name = "keepalive@openssh.com"
	if bytes.Contains(conn.ServerVersion(), []byte("tinyssh")) {
		_, _, _ = conn.OpenChannel(name, nil)
	} else {
		_, _, _ = conn.SendRequest(name, true, nil)
	}
}
