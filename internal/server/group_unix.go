//go:build unix

package server

import (
	"os/exec"
	"syscall"
)

// ownGroup keeps cmd from this process's terminal, and makes its children end with it.
func ownGroup(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
