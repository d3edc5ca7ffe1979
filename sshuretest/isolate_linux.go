package sshuretest

import (
	"bytes"
	_ "embed"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

//go:embed isolate.sh
var isolateScript string

// isolate starts the first process of new namespaces, and returns its id once
// its file system is ready. When it ends, the kernel ends all the others.
func isolate(t testing.TB) int {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Fatal("a host with its own accounts needs root: run scripts/test, or use sshuretest.System")
	}
	cmd := exec.Command("/bin/sh", "-c", isolateScript, "init", TempDir(t), Tools(), os.TempDir())
	cmd.Env = []string{hostPath}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
		Unshareflags: syscall.CLONE_NEWNS,
		Setsid:       true,
	}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	lifeline, err := cmd.StdinPipe()
	must(t, err)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	if said, _ := io.ReadAll(stdout); string(said) != "ready\n" {
		t.Fatalf("cannot set up a host's file system: %v\n%s", cmd.Wait(), &stderr)
	}
	t.Cleanup(func() {
		lifeline.Close()
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return cmd.Process.Pid
}

// FreePort returns a loopback port that refuses connections until a server
// takes it. On Linux the kernel gives it to nobody else while the test lasts.
func FreePort(t testing.TB) int {
	t.Helper()
	// A socket that is bound but not listening yields to any server that sets
	// SO_REUSEADDR, as sshd and Go do.
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	must(t, err)
	t.Cleanup(func() { _ = syscall.Close(fd) })
	must(t, syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	must(t, syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	addr, err := syscall.Getsockname(fd)
	must(t, err)
	return addr.(*syscall.SockaddrInet4).Port
}
