//go:build unix

package sshuretest

import (
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"testing"
)

// Background starts cmd, and kills it and its process group when the test
// ends, when the test binary dies, or when stop is called. The caller must not
// wait for cmd.
func Background(t testing.TB, cmd *exec.Cmd) (stop func()) {
	t.Helper()
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = !cmd.SysProcAttr.Setsid
	cmd.WaitDelay = patience
	must(t, cmd.Start())

	// The watcher's input ends when this process does, however that comes about.
	watcher := exec.Command("/bin/sh", "-c", `read -r _; kill -KILL "-$0"`, strconv.Itoa(cmd.Process.Pid))
	watcher.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := watcher.StdinPipe()
	must(t, err)
	must(t, watcher.Start())
	stop = sync.OnceFunc(func() {
		lifeline.Close()
		_ = watcher.Wait()
		_ = cmd.Wait()
	})
	t.Cleanup(stop)
	return stop
}

// detach keeps cmd from the terminal that the tests were started on.
func detach(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

// WriteProgram writes an executable file. Unlike one from os.WriteFile, it
// cannot turn out "busy" because a parallel test forked while it was open.
func WriteProgram(t testing.TB, path, content string) {
	t.Helper()
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	writeFile(t, path, content, 0o755)
}
