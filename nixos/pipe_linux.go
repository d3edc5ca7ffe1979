package nixos

import (
	"os"

	"golang.org/x/sys/unix"
)

// widen lets a pipe hold 1 MiB, so that its writer need not be woken for every packet.
func widen(pipe *os.File) {
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, 1<<20) }) // A narrow one works too.
	}
}
