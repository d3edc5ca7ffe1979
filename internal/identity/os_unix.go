//go:build unix

package identity

import (
	"context"
	"io/fs"
	"net"
	"os"
	"syscall"
)

const defaultAgent = ""

func dialAgent(ctx context.Context, path string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "unix", path)
}

// exposed is ssh's rule: a key of the user's own must be closed to others.
func exposed(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && info.Mode().IsRegular() && int(stat.Uid) == os.Getuid() && info.Mode()&0o077 != 0
}
