//go:build unix

package master

import "syscall"

func mkfifo(path string) error { return syscall.Mkfifo(path, 0o600) }

func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
