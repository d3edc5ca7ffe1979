package sshconfig

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
)

func shellCommand(ctx context.Context, command string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, cmp.Or(os.Getenv("ComSpec"), "cmd.exe"))
	// cmd.exe does not undo the quoting that os/exec gives an argument.
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `/d /s /c "` + command + `"`}
	return cmd
}

// othersCanWrite is always false: a file's mode says nothing of its access list.
func othersCanWrite(fs.FileInfo) bool { return false }
