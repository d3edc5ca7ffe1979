//go:build !windows

package sshcmd

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/sys/unix"
)

const canBackground = true

// childVariable marks the copy of us that -f starts. Go cannot fork after the
// login as ssh does, so the copy logs in while the first process waits for it.
const childVariable = "SSHURE_SSH_BACKGROUND"

// become replaces this process, and returns only if it cannot.
func become(path string, args []string) (int, error) {
	return 0, unix.Exec(path, append([]string{path}, args...), os.Environ())
}

// background starts the copy, and returns when it has logged in or failed.
func background(ctx context.Context, password string) (int, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	ours, theirs, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer ours.Close()
	child := exec.Command(self)
	child.Args, child.Env = os.Args, append(os.Environ(), childVariable+"=1")
	child.Stdin, child.Stdout, child.Stderr, child.ExtraFiles = strings.NewReader(password), os.Stdout, os.Stderr, []*os.File{theirs}
	if err := errors.Join(child.Start(), theirs.Close()); err != nil {
		return 0, err
	}
	defer context.AfterFunc(ctx, func() { _ = child.Process.Signal(unix.SIGTERM) })()
	if n, _ := ours.Read(make([]byte, 1)); n == 1 {
		return 0, nil
	}
	_ = child.Wait() // It has said why.
	return failed, nil
}

// A parent is the process that waits for our login.
type parent struct{ pipe *os.File }

// meetParent returns nil unless background started us. The password comes on stdin.
func meetParent(password *string) (*parent, error) {
	if os.Getenv(childVariable) == "" {
		return nil, nil
	}
	const firstExtraFile = 3
	unix.CloseOnExec(firstExtraFile)
	text, err := io.ReadAll(os.Stdin)
	*password = string(text)
	return &parent{os.NewFile(firstExtraFile, "parent")}, errors.Join(err, os.Unsetenv(childVariable))
}

// release leaves the terminal's session and lets the parent exit. With no more
// output to come it also lets go of stdout and stderr, on which a caller may wait.
func (p *parent) release(silent bool) {
	if p == nil {
		return
	}
	_, _ = unix.Setsid()
	if null, err := unix.Open(os.DevNull, unix.O_WRONLY|unix.O_CLOEXEC, 0); err == nil && silent {
		_, _ = unix.Dup2(null, 1), unix.Dup2(null, 2)
	}
	_, _ = p.pipe.Write([]byte{1})
	_ = p.pipe.Close()
}

// A patient file waits where it would fail with EAGAIN. Another process that
// shares our stdio, such as OpenSSH's ssh, may make it non-blocking at any time.
type patient struct{ file *os.File }

func (p patient) Read(buf []byte) (int, error) {
	for {
		if n, err := p.file.Read(buf); !errors.Is(err, unix.EAGAIN) {
			return n, err
		}
		p.await(unix.POLLIN)
	}
}

func (p patient) Write(buf []byte) (written int, err error) {
	for {
		n, err := p.file.Write(buf[written:])
		if written += n; !errors.Is(err, unix.EAGAIN) {
			return written, err
		}
		p.await(unix.POLLOUT)
	}
}

func (p patient) await(event int16) {
	if raw, err := p.file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: event}}, -1) })
	}
}
