//go:build !unix

package sshuretest

import (
	"os/exec"
	"sync"
	"testing"
)

// Background starts cmd, and kills it when the test ends or stop is called.
// The caller must not wait for cmd.
func Background(t testing.TB, cmd *exec.Cmd) (stop func()) {
	t.Helper()
	must(t, cmd.Start())
	stop = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	t.Cleanup(stop)
	return stop
}

func detach(*exec.Cmd) {}

// WriteProgram writes an executable file.
func WriteProgram(t testing.TB, path, content string) {
	t.Helper()
	writeFile(t, path, content, 0o755)
}
