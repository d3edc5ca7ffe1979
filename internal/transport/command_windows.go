package transport

import (
	"context"
	"errors"
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"

	"github.com/sshure/sshure/sshconfig"
)

const hangUp = syscall.SIGKILL

// ErrRefused is the error of a connection to a closed port.
const ErrRefused = windows.WSAECONNREFUSED

func proxyCommand(ctx context.Context, line string) *exec.Cmd {
	return sshconfig.ShellCommand(ctx, line)
}

func (*Command) startPassing(context.Context) error {
	return errors.New("ProxyUseFdpass does not work on Windows")
}
