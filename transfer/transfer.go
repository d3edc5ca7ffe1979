// Package transfer copies files and trees to and from hosts.
//
// [Push] and [Pull] make a destination a copy of a source, with its modes,
// times and symbolic links, and skip files whose size and time already match:
//
//	result, err := transfer.Push(ctx, conn, "site", "/var/www", transfer.Options{Delete: true})
//
// [WriteFile] and [ReadFile] move one file's content from and to memory.
//
// New content is gathered in hidden folders beside where it belongs, and moved
// into place once all of it has arrived. So a file appears whole or not at all,
// and a transfer that is cut leaves the old files as they were.
//
// A host needs a POSIX shell with find and tar, or else SFTP. Paths on a host
// are text, never patterns; one that starts with "~/" starts from the login's
// home folder, and a relative one from where its commands start.
package transfer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/sshure/sshure"
)

// Options adjust a transfer. The zero value copies what differs and deletes
// nothing.
type Options struct {
	// Delete removes from a tree's copy what the source does not have.
	Delete bool
	// Force copies files even where size and time match.
	Force bool
	// DryRun changes nothing, and reports what would change.
	DryRun bool
	// Sudo acts as root on the host.
	Sudo bool
	// Connections is the most that a large transfer over a long link uses, since
	// each carries only so much per round trip. The default is 8. No further login
	// is made where it would need a prompt.
	Connections int
	// Meter, if set, counts the bytes as they pass.
	Meter *Meter
}

// A Meter follows one or more transfers. It is safe for concurrent use.
type Meter struct{ done, total atomic.Int64 }

// Bytes returns how much has been copied, and how much is known to need it.
func (m *Meter) Bytes() (done, total int64) { return m.done.Load(), m.total.Load() }

// A Result says what a transfer changed. Names are relative to the destination,
// with slashes, and sorted; for a single file, it is that file's name.
type Result struct {
	// Copied lists the files and links that were written, and Bytes is their size.
	Copied []string
	Bytes  int64
	// Created lists new folders.
	Created []string
	// Updated lists what only got a new mode.
	Updated []string
	// Deleted lists what was removed, the contents of folders included.
	Deleted []string
	// Unchanged counts the files and links that were already right.
	Unchanged int
	// Skipped lists the source's devices, sockets and pipes, which are not copied.
	Skipped []string
}

// Push makes dst on the host a copy of the local file or tree src. If src is a
// file and dst is a folder or ends in a slash, the copy goes into it.
func Push(ctx context.Context, conn *sshure.Conn, src, dst string, options Options) (Result, error) {
	result, err := push(ctx, conn, src, dst, options)
	if errors.Is(err, errOvertaken) {
		return push(ctx, conn, src, dst, options)
	}
	return result, err
}

// Pull makes the local dst a copy of the file or tree src on the host, as [Push]
// does the other way. Whatever the host sends, nothing is written outside dst,
// and no copy is setuid or setgid.
//
// The host says whether src is a tree, and then which names dst gets. So if dst is
// or holds the working folder, the home folder or the client's keys, and is not
// empty, it takes a tree only from a src that ends in a slash.
func Pull(ctx context.Context, conn *sshure.Conn, src, dst string, options Options) (Result, error) {
	if src == "" || dst == "" {
		return Result{}, errNoPath
	}
	root, err := resolveOnHost(ctx, conn, src, options)
	if err != nil {
		return Result{}, err
	}
	host, from, err := survey(ctx, conn, options, root, nil, true)
	if err != nil {
		return Result{}, err
	}
	defer host.close()
	if err := from.checkSource(src); err != nil {
		return Result{}, err
	}
	for name, e := range from.entries {
		if !filepath.IsLocal(name) || filepath.Separator != '/' && strings.ContainsRune(name, filepath.Separator) {
			return Result{}, fmt.Errorf("this system cannot have a file named %q", name)
		}
		e.mode &^= fs.ModeSetuid | fs.ModeSetgid
		from.entries[name] = e
	}
	base := path.Base(from.root)
	var only []string
	if !from.isDir() {
		only = []string{base}
	} else if !options.Delete {
		only = from.top()
	}
	to, err := listLocal(ctx, dst, only)
	if err != nil {
		return Result{}, err
	}
	to.ownKeys = ownKeys(conn.Client())
	if err := checkMeant(src, from, to); err != nil {
		return Result{}, err
	}
	p, err := newPlan(from, to, base, strings.HasSuffix(filepath.ToSlash(dst), "/"))
	if err == nil {
		err = p.decide(ctx, host, options)
	}
	if err != nil {
		return Result{}, err
	}
	if !options.DryRun && !p.empty() {
		err = pullInto(ctx, host, p)
	}
	if err != nil {
		return Result{}, err
	}
	return p.result, nil
}
