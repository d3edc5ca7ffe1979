package proxmox

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path"
	"regexp"
	"strconv"
	"sync"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/preflight"
	"github.com/sshure/sshure/transfer"
)

//go:embed snippet.sh
var snippetScript string

// A Snippet is a file for a storage's snippets folder.
type Snippet struct {
	Storage Storage
	Name    string
	Content []byte
	// Executable is for hook scripts. Only root can make a new file so.
	Executable bool
	// DryRun checks the nodes and writes nothing.
	DryRun bool
}

// An Uploaded is a snippet on a node.
type Uploaded struct {
	// Volume is what a guest's configuration calls it, such as local:snippets/a.yml.
	Volume string `json:"volume"`
	Path   string `json:"path"`
	// Changed is false if the file had this content already, and in a dry run.
	Changed bool `json:"changed"`
}

// snippetName is what the usual sudoers lets tee write, and a volume ID can hold.
var snippetName = regexp.MustCompile(`^\w[\w.-]+$`)

// maxName is the longest name of a file on Linux.
const maxName = 255

// Upload puts s on the nodes and reads it back. Unless every node is ready for
// it, none is changed. A node that then fails keeps the file that it had.
func (c *Cluster) Upload(ctx context.Context, nodes []sshure.Host, s Snippet) (iter.Seq[sshure.Result[Uploaded]], error) {
	if !snippetName.MatchString(s.Name) || len(s.Name) > maxName {
		return nil, fmt.Errorf("%q cannot name a snippet: use 2 to 255 letters, digits, '_', '.' and '-', and neither of the last two first", s.Name)
	}
	for _, n := range nodes {
		if !s.Storage.On(n.Name) {
			return nil, fmt.Errorf("storage %q is not available on the node %s", s.Storage.ID, n.Name)
		}
	}
	// On shared storage the nodes go in turn until one has written the file. The others then find it.
	var turn sync.Mutex
	inTurn := s.Storage.shared
	write := func(ctx context.Context, node shell) (Uploaded, error) {
		if turn.Lock(); !inTurn {
			turn.Unlock()
			return s.write(ctx, node)
		}
		defer turn.Unlock()
		up, err := s.write(ctx, node)
		inTurn = err != nil
		return up, err
	}
	check := func(ctx context.Context, conn *sshure.Conn) (preflight.Change[Uploaded], error) {
		node, err := c.shell(ctx, conn)
		if err != nil {
			return nil, err
		}
		return func(ctx context.Context) (Uploaded, error) { return write(ctx, node) }, checkFolder(ctx, node, s.Storage)
	}
	return preflight.Plan[Uploaded]{Check: check, Pace: c.client.Pace}.Run(ctx, c.client, nodes), nil
}

func (s Snippet) write(ctx context.Context, node shell) (up Uploaded, err error) {
	up = Uploaded{Volume: s.Storage.ID + ":snippets/" + s.Name, Path: path.Join(s.Storage.Dir, s.Name)}
	if s.DryRun {
		return up, nil
	}
	if node.root {
		up.Changed, err = s.replace(ctx, node.Conn, up.Path)
	} else {
		up.Changed, err = s.tee(ctx, node, up)
	}
	if err != nil {
		return Uploaded{}, err
	}
	return up, nil
}

// replace writes the file as root can: whole or not at all.
func (s Snippet) replace(ctx context.Context, conn *sshure.Conn, file string) (changed bool, err error) {
	old, oldMode, err := transfer.ReadFile(ctx, conn, file, transfer.Options{})
	mode := oldMode
	if errors.Is(err, fs.ErrNotExist) {
		mode = 0o644
	} else if err != nil {
		return false, err
	}
	if s.Executable {
		mode |= (mode & 0o444) >> 2 // Whoever may read it may run it.
	}
	if err == nil && mode == oldMode && bytes.Equal(old, s.Content) {
		return false, nil
	}
	if err := transfer.WriteFile(ctx, conn, file, s.Content, mode, transfer.Options{}); err != nil {
		return false, err
	}
	written, _, err := transfer.ReadFile(ctx, conn, file, transfer.Options{})
	if err == nil && !bytes.Equal(written, s.Content) {
		err = fmt.Errorf("%s differs from what was sent", file)
	}
	return true, err
}

// tee writes the file through sudo, which allows no rename.
func (s Snippet) tee(ctx context.Context, node shell, up Uploaded) (changed bool, err error) {
	cmd := node.Shell(ctx, environment+snippetScript, up.Path, up.Volume, strconv.Itoa(len(s.Content)), strconv.FormatBool(s.Executable))
	cmd.Stdin = bytes.NewReader(s.Content)
	out, err := output(cmd)
	if err != nil {
		return false, node.explain(ctx, err, "tee", up.Path)
	}
	return out != "unchanged\n", nil
}
