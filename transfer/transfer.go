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
	"io"
	"sync/atomic"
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

// counting returns a writer that counts what it passes on to w.
func (m *Meter) counting(w io.Writer) io.Writer {
	return writerFunc(func(data []byte) (int, error) {
		n, err := w.Write(data)
		m.done.Add(int64(n))
		return n, err
	})
}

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
