//go:build !linux

package sshuretest

import "testing"

func isolate(t testing.TB) int {
	t.Helper()
	t.Fatal("a host with its own accounts needs Linux: use sshuretest.System or NewServer")
	return 0
}

// FreePort returns a loopback port that refuses connections until a server
// takes it.
func FreePort(t testing.TB) int {
	t.Helper()
	listener, port := listen(t, 0)
	listener.Close()
	return port
}
