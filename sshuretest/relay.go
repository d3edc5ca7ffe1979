package sshuretest

import (
	"net"
	"sync"
	"testing"
	"time"
)

// A Relay passes TCP connections on to a host, and breaks them on request.
// Its Endpoint is the host's, with the relay's port.
type Relay struct {
	Endpoint

	mu       sync.Mutex
	resumed  sync.Cond
	open     map[net.Conn]bool
	accepted int
	passed   int64
	delay    time.Duration
	stalled  bool
	refusing bool
	fault    func() // runs, with mu held, once passed reaches faultAt
	faultAt  int64
}

// NewRelay starts a relay to host.
func NewRelay(t testing.TB, host Host) *Relay {
	t.Helper()
	r := &Relay{Endpoint: host.endpoint(), open: map[net.Conn]bool{}}
	r.resumed.L = &r.mu
	target := r.Addr()
	var listener net.Listener
	listener, r.Port = listen(t, 0)
	serve(t, listener, func(client net.Conn) { r.relay(client, target) })
	t.Cleanup(r.Down)
	return r
}

// Cut ends the open connections. New ones work.
func (r *Relay) Cut() { r.locked(r.cut) }

// Down ends the open connections, and each new one, until Resume.
func (r *Relay) Down() { r.locked(func() { r.refusing = true; r.cut() }) }

// Stall makes open and new connections pass nothing, not even their end, until Resume.
func (r *Relay) Stall() { r.locked(r.stall) }

// CutAfter cuts once exactly n more bytes have passed, counting both directions.
func (r *Relay) CutAfter(n int64) { r.locked(func() { r.fault, r.faultAt = r.cut, r.passed+n }) }

// StallAfter stalls once exactly n more bytes have passed, counting both directions.
func (r *Relay) StallAfter(n int64) { r.locked(func() { r.fault, r.faultAt = r.stall, r.passed+n }) }

// Delay holds each read of up to 256 KiB back for d, in both directions, which
// makes a link seem long.
func (r *Relay) Delay(d time.Duration) { r.locked(func() { r.delay = d }) }

// Resume undoes Stall and Down, and cancels a fault that is still to come.
func (r *Relay) Resume() {
	r.locked(func() {
		r.stalled, r.refusing, r.fault = false, false, nil
		r.resumed.Broadcast()
	})
}

// Bytes returns how many bytes have passed, in both directions together.
func (r *Relay) Bytes() (n int64) {
	r.locked(func() { n = r.passed })
	return n
}

// Connections returns how many connections the relay has accepted.
func (r *Relay) Connections() (n int) {
	r.locked(func() { n = r.accepted })
	return n
}

func (r *Relay) locked(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func (r *Relay) stall() { r.stalled = true }

func (r *Relay) cut() {
	for conn := range r.open {
		conn.Close()
	}
	clear(r.open)
	r.resumed.Broadcast()
}

func (r *Relay) relay(client net.Conn, target string) {
	r.locked(func() { r.accepted++ })
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	r.locked(func() {
		if r.refusing {
			client.Close()
			server.Close()
			return
		}
		r.open[client], r.open[server] = true, true
	})
	var directions sync.WaitGroup
	directions.Go(func() { r.pass(server, client) })
	r.pass(client, server)
	directions.Wait()
	r.locked(func() { delete(r.open, client); delete(r.open, server) })
}

func (r *Relay) pass(dst, src net.Conn) {
	defer func() {
		r.admit(src, 0)
		_ = dst.(*net.TCPConn).CloseWrite()
	}()
	buf := make([]byte, 256<<10)
	for {
		n, err := src.Read(buf)
		if err != nil {
			return
		}
		var delay time.Duration
		r.locked(func() { delay = r.delay })
		time.Sleep(delay)
		for rest := buf[:n]; len(rest) > 0; rest = rest[n:] {
			var open bool
			if n, open = r.admit(src, len(rest)); !open {
				return
			}
			if _, err := dst.Write(rest[:n]); err != nil {
				src.Close()
				return
			}
			r.locked(r.fireIfDue)
		}
	}
}

// admit waits out a stall, and returns how many of n bytes may pass before the next fault.
func (r *Relay) admit(conn net.Conn, n int) (allowed int, open bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.stalled && r.open[conn] {
		r.resumed.Wait()
	}
	if !r.open[conn] {
		return 0, false
	}
	if r.fault != nil {
		n = int(min(int64(n), r.faultAt-r.passed))
	}
	r.passed += int64(n)
	return n, true
}

func (r *Relay) fireIfDue() {
	if r.fault != nil && r.passed >= r.faultAt {
		r.fault()
		r.fault = nil
	}
}
