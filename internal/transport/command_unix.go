//go:build unix

package transport

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"syscall"

	"github.com/sshure/sshure/sshconfig"
)

const hangUp = syscall.SIGHUP

// ErrRefused is the error of a connection to a closed port.
const ErrRefused = syscall.ECONNREFUSED

// proxyCommand ignores Ctrl-C, which reaches the whole process group: we need the
// link to stop what runs on the host. It keeps the terminal, for its prompts.
func proxyCommand(ctx context.Context, line string) *exec.Cmd {
	cmd := sshconfig.ShellCommand(ctx, "exec "+line)
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `trap "" INT; exec "$@"`, "sh"}, cmd.Args...)
	return cmd
}

// startPassing receives the socket that a ProxyUseFdpass command sends.
func (c *Command) startPassing(ctx context.Context) error {
	syscall.ForkLock.RLock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(pair[0])
		syscall.CloseOnExec(pair[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return err
	}
	theirs := os.NewFile(uintptr(pair[1]), "proxy")
	ours, err := socket(pair[0])
	if err != nil {
		return errors.Join(err, theirs.Close())
	}
	defer ours.Close()
	defer context.AfterFunc(ctx, func() { _ = ours.Close() })()
	c.cmd.Stdin, c.cmd.Stdout = theirs, theirs
	if err := errors.Join(c.start(), theirs.Close()); err != nil {
		return err
	}

	control := make([]byte, syscall.CmsgSpace(4))
	_, n, _, _, _ := ours.(*net.UnixConn).ReadMsgUnix(make([]byte, 1), control)
	var passed []int
	if messages, _ := syscall.ParseSocketControlMessage(control[:max(n, 0)]); len(messages) > 0 {
		passed, _ = syscall.ParseUnixRights(&messages[0])
	}
	if len(passed) == 0 {
		return errors.New("it passed no socket")
	}
	conn, err := socket(passed[0])
	if err != nil {
		return err
	}
	c.ReadWriter, c.closers = Tune(conn), []io.Closer{conn}
	return nil
}

func socket(fd int) (net.Conn, error) {
	file := os.NewFile(uintptr(fd), "socket")
	defer file.Close()
	return net.FileConn(file)
}
