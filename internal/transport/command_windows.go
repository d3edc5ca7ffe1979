package transport

import (
	"context"
	"errors"
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

const hangUp = syscall.SIGKILL

// ErrRefused is the error of a connection to a closed port.
const ErrRefused = windows.WSAECONNREFUSED

// shellCommand starts line without a shell, as OpenSSH for Windows does.
func shellCommand(line string) *exec.Cmd {
	args, _ := windows.DecomposeCommandLine(line)
	cmd := exec.Command(append(args, "")[0])
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: line}
	return cmd
}

func (*Command) startPassing(context.Context) error {
	return errors.New("ProxyUseFdpass does not work on Windows")
}
