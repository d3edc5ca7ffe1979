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
	// ssh_config reads two backslashes as one.
	if name, ok := strings.CutPrefix(strings.TrimLeft(filepath.FromSlash(path), `\`), `.\pipe\`); ok && !strings.HasPrefix(path, ".") {
		return winio.DialPipeContext(ctx, `\\.\pipe\`+name)
	}
	return new(net.Dialer).DialContext(ctx, "unix", path)
}

// exposed is false because modes say nothing of a Windows file's access list.
func exposed(fs.FileInfo) bool { return false }
