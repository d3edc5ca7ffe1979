//go:build unix

package transfer

import (
	"io/fs"
	"syscall"
)

// noWait keeps a pipe that took a file's place from blocking the open. It also
// spares package os four system calls a file.
const noWait = syscall.O_NONBLOCK

func owner(info fs.FileInfo) (uid, gid int) {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return int(stat.Uid), int(stat.Gid)
	}
	return 0, 0
}
