//go:build !windows

package sshconfig

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"syscall"
)

func shellCommand(ctx context.Context, command string) *exec.Cmd {
	return exec.CommandContext(ctx, cmp.Or(os.Getenv("SHELL"), "/bin/sh"), "-c", command)
}

// othersCanWrite reports whether anyone but the user and root can change a
// file. As in Debian's ssh, a group of the user's own does not count.
func othersCanWrite(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || stat.Uid != 0 && int(stat.Uid) != os.Getuid() || info.Mode()&0o002 != 0 {
		return true
	}
	if info.Mode()&0o020 == 0 {
		return false
	}
	owner, err := user.LookupId(strconv.Itoa(int(stat.Uid)))
	if err != nil || owner.Gid != strconv.Itoa(int(stat.Gid)) {
		return true
	}
	group, err := user.LookupGroupId(owner.Gid)
	return err != nil || group.Name != owner.Username
}
