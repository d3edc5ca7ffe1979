package sshuretest

import (
	"context"
	"net"
	"sync"
	"testing"

	"github.com/sshure/sshure/internal/server"
)

// serve handles listener's connections until the test ends or stop is called.
func serve(t testing.TB, listener net.Listener, handle func(net.Conn)) (stop func()) {
	return during(t, func(ctx context.Context) { server.Accept(ctx, listener, handle) })
}

// during runs work until the test ends or stop is called, and then waits for it.
func during(t testing.TB, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}
