package identity

import (
	"context"
	"io/fs"
	"net"
	"path/filepath"
	"strings"

	"github.com/Microsoft/go-winio"
)

const defaultAgent = `\\.\pipe\openssh-ssh-agent`

func dialAgent(ctx context.Context, path string) (net.Conn, error) {
	if pipe := filepath.FromSlash(path); strings.HasPrefix(pipe, `\\.\pipe\`) {
		return winio.DialPipeContext(ctx, pipe)
	}
	return new(net.Dialer).DialContext(ctx, "unix", path)
}

// exposed is false because modes say nothing of a Windows file's access list.
func exposed(fs.FileInfo) bool { return false }
