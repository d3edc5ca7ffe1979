//go:build unix

package transport

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
)

const hangUp = syscall.SIGHUP

// ErrRefused is the error of a connection to a closed port.
const ErrRefused = syscall.ECONNREFUSED

// execPrefix keeps the shell from standing between us and the command.
const execPrefix = "exec "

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
