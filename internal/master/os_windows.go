package master

import (
	"errors"
	"syscall"
)

func mkfifo(string) error { return errors.New("OpenSSH for Windows cannot run as a master") }

func ownSession() *syscall.SysProcAttr { return nil }
