package transport

import (
	"context"
	"errors"
	"syscall"

	"golang.org/x/sys/windows"
)

const hangUp = syscall.SIGKILL

// ErrRefused is the error of a connection to a closed port.
const ErrRefused = windows.WSAECONNREFUSED

const execPrefix = ""

func (*Command) startPassing(context.Context) error {
	return errors.New("ProxyUseFdpass does not work on Windows")
}
