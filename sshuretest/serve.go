package sshuretest

import (
	"context"
	"net"
	"sync"
	"testing"
)

// serve handles each connection on its own goroutine. When the test ends, or
// stop is called, it closes them all and waits for the handlers.
func serve(t testing.TB, listener net.Listener, handle func(net.Conn)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() {
				defer conn.Close()
				defer context.AfterFunc(ctx, func() { conn.Close() })()
				handle(conn)
			})
		}
	})
	stop = func() {
		listener.Close()
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}
