package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/bounded"
)

var errNoPath = errors.New("a transfer needs a source and a destination")

// hostPath spells a path so that no program takes it for an option.
func hostPath(name string) string {
	if name = path.Clean(name); name != "." && name[0] != '/' {
		return "./" + name
	}
	return name
}

// cutAfterParent cuts name after its last "..". After a link, only the file
// system knows where that leads, so what comes before must not be cleaned as text.
func cutAfterParent(name string) (before, after string, found bool) {
	at := strings.LastIndex("/"+name+"/", "/../")
	if at < 0 {
		return "", name, false
	}
	return name[:at+len("..")], name[at+len(".."):], true
}

// resolveOnHost returns the clean form of a path that the user gave for the host.
func resolveOnHost(ctx context.Context, conn *sshure.Conn, name string, options Options) (string, error) {
	if name == "" {
		return "", errNoPath
	}
	if name == "~" || strings.HasPrefix(name, "~/") {
		home, err := homeOf(ctx, conn)
		if err != nil {
			return "", err
		}
		name = home + name[1:]
	}
	before, after, found := cutAfterParent(name)
	if !found {
		return hostPath(name), nil
	}
	if before[0] != '/' {
		before = "./" + before
	}
	far, t, err := survey(ctx, conn, options, before, []string{}, toRead)
	if err != nil {
		return "", err
	}
	far.close()
	if t.real == "" {
		return "", fmt.Errorf("%s: %w", before, fs.ErrNotExist)
	}
	return hostPath(t.real + after), nil
}

// homeOf returns the login's home folder, which a start-up file may have left.
func homeOf(ctx context.Context, conn *sshure.Conn) (string, error) {
	home, err := bounded.Output(conn.Shell(ctx, `printf %s "$HOME"`), maxName)
	if err != nil && !hasNoShell(err) {
		return "", err
	}
	return cmp.Or(string(home), "."), nil
}

// resolveLocal returns the clean form of a local path.
func resolveLocal(name string) (string, error) {
	before, after, found := cutAfterParent(filepath.ToSlash(name))
	if !found {
		return filepath.Clean(name), nil
	}
	before, err := filepath.EvalSymlinks(before)
	return filepath.Join(before, after), err
}

// realLocal returns an absolute path without links, or "" if there is no such file.
func realLocal(name string) string {
	if dir, err := os.Getwd(); err == nil && !filepath.IsAbs(name) {
		name = dir + "/" + name // Join would clean a leading ".." as text
	}
	real, _ := filepath.EvalSymlinks(name)
	return filepath.ToSlash(real)
}
