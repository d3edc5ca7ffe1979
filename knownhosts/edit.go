package knownhosts

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/gofrs/flock"
	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/durable"
	"github.com/sshure/sshure/internal/pubkey"
)

// lockTimeout is far more than any writer holds the lock.
const lockTimeout = 30 * time.Second

// A Host is a name with the keys to write for it.
type Host struct {
	Name string // as from [Name]
	Keys []ssh.PublicKey
	Hash bool // write the name hashed, as HashKnownHosts does
}

// A ConflictError says that [Add] found a different key on file.
type ConflictError struct{ Entry Entry }

func (e *ConflictError) Error() string { return e.Entry.Where() + " holds another key for this host" }

// Add records the keys of a new host in the file at path, which it creates if
// need be. If the file has keys for the name and none is among host.Keys, as
// when another process was quicker, the error is a [*ConflictError].
func Add(ctx context.Context, path string, host Host) error {
	return edit(ctx, path, host, false)
}

// Replace makes host.Keys the only keys that the file at path lists under
// host.Name. A line that has further names keeps those. Lines with a marker,
// and wildcards that match the name, stay as they are.
func Replace(ctx context.Context, path string, host Host) error {
	return edit(ctx, path, host, true)
}

// edit adds the keys that the file lacks and, to replace, takes the name from the
// entries that hold others.
func edit(ctx context.Context, path string, host Host, replace bool) error {
	name := strings.ToLower(host.Name)
	if name == "" || strings.ContainsAny(name[:1], "@#|!") || strings.ContainsAny(name, `?*,'"\`) || strings.ContainsFunc(name, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
		return fmt.Errorf("the name %q cannot be written to known_hosts", host.Name)
	}
	info, err := os.Stat(path)
	if path == os.DevNull || err == nil && info.Mode()&fs.ModeDevice != 0 || errors.Is(err, fs.ErrNotExist) && len(host.Keys) == 0 {
		return nil
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	unlock, err := lock(ctx, path)
	if err != nil {
		return err
	}
	defer unlock()

	file, err := ReadFile(path)
	if err != nil {
		return err
	}
	missing := slices.Clone(host.Keys)
	var stale, conflicts []Entry
	for _, e := range file.Lookup(name) {
		same := func(key ssh.PublicKey) bool { return pubkey.Same(key, e.Key) }
		switch {
		case e.Marker != Plain:
		case slices.ContainsFunc(host.Keys, same):
			missing = slices.DeleteFunc(missing, same)
		case replace:
			stale = append(stale, e)
		case e.Key.Type() != pubkey.DSA: // to current releases of ssh, a host with only such a key is new
			conflicts = append(conflicts, e)
		}
	}
	switch {
	case len(conflicts) > 0 && len(missing) == len(host.Keys):
		return &ConflictError{conflicts[0]}
	case len(stale)+len(missing) == 0:
		return nil
	case file.flaw != nil && len(stale) > 0:
		return file.flaw // The line to remove may hold all the other hosts.
	}
	var added []byte
	for _, key := range missing {
		written := name
		if host.Hash {
			written = hashName(name)
		}
		added = fmt.Appendf(added, "%s %s", written, ssh.MarshalAuthorizedKey(key))
	}
	return write(path, name, stale, added)
}

// lock uses a file beside path, since path itself gets replaced.
func lock(ctx context.Context, path string) (unlock func(), err error) {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	file := flock.New(filepath.Join(dir, "."+filepath.Base(path)+".lock"))
	// Where no lock can be made nothing can be renamed either, and appending needs none.
	if _, err := file.TryLockContext(ctx, 2*time.Millisecond); err != nil && ctx.Err() != nil {
		return nil, fmt.Errorf("lock %s: %w", file.Path(), err)
	}
	return func() { _ = file.Unlock() }, nil
}

// write appends unless it has to remove something, because ssh takes no lock
// and an append cannot lose a line that ssh adds meanwhile.
func write(path, name string, stale []Entry, added []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if bytes.HasPrefix(old, []byte("\xff\xfe")) || bytes.HasPrefix(old, []byte("\xfe\xff")) {
		return fmt.Errorf("%s is UTF-16, which ssh cannot read: save it as UTF-8", path)
	}
	kept := without(old, name, stale)
	if len(added) > 0 && len(kept) > 0 && !bytes.HasSuffix(kept, []byte("\n")) {
		added = append([]byte("\n"), added...)
	}
	if len(kept) == len(old) {
		_, err = f.Write(added)
		return errors.Join(err, f.Close())
	}
	info, err := f.Stat()
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	return durable.WriteFile(path, append(kept, added...), info.Mode().Perm())
}

// without returns text with name taken off the lines of stale.
func without(text []byte, name string, stale []Entry) []byte {
	if len(stale) == 0 {
		return text
	}
	lines := slices.Collect(bytes.Lines(text))
	for _, e := range stale {
		if e.Line > len(lines) || !bytes.Contains(lines[e.Line-1], []byte(e.Hosts)) {
			continue // someone who takes no lock has changed the file
		}
		names := slices.DeleteFunc(strings.Split(e.Hosts, ","), func(n string) bool { return strings.ToLower(n) == name })
		if len(names) == 0 || e.Hosts[0] == '|' {
			lines[e.Line-1] = nil
		} else {
			lines[e.Line-1] = bytes.Replace(lines[e.Line-1], []byte(e.Hosts), []byte(strings.Join(names, ",")), 1)
		}
	}
	return bytes.Join(lines, nil)
}
