// Package keyring keeps the keys that sshure manages, and what it must remember
// about each host in order to get back in.
//
// A [Record] belongs to one user at one host as ssh resolves it, so aliases
// share it. It lists candidates and never decides whether one is tried:
// [Keyring.Lookup] returns every key, the likeliest first and archived ones
// last.
//
// Records change only through [Keyring.Update], whose function is run again if
// another writer came first. No lock is held while it runs, so the same code
// serves a folder ([Open]) and a remote [Store] with check-and-set ([New]).
//
// A folder holds ordinary OpenSSH key files and a generated ssh_config. With
// that file included at the top of the user's own, plain ssh gets in wherever
// sshure does.
package keyring

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// A Keyring is a set of records. It is safe for concurrent use, also by
// several processes.
type Keyring struct {
	store     Store
	isDefault bool
	reading   reading
}

// Open returns the keyring in a folder. The empty location stands for
// $SSHURE_STATE, or else ~/.ssh/sshure. Nothing is read or created until the
// keyring is used.
func Open(location string) (*Keyring, error) {
	location = cmp.Or(location, os.Getenv("SSHURE_STATE"))
	if strings.Contains(location, "://") {
		return nil, fmt.Errorf("state %q is not a folder (package keyring/vault opens vault://MOUNT/PATH)", location)
	}
	dir := cmp.Or(location, "~/.ssh/sshure")
	if rest, ok := strings.CutPrefix(dir, "~/"); ok {
		home, err := homeDir()
		if err != nil {
			return nil, fmt.Errorf("state %s: %w", dir, err)
		}
		dir = filepath.Join(home, rest)
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	return &Keyring{store: folder(dir), isDefault: location == ""}, nil
}

// New returns the keyring kept in store.
func New(store Store) *Keyring { return &Keyring{store: store} }

// String returns the keyring's location.
func (k *Keyring) String() string { return k.store.Locate("") }

// IsDefault reports whether nobody chose the keyring's location. Such a folder
// may be inside a container that is about to be thrown away.
func (k *Keyring) IsDefault() bool { return k.isDefault }

// ConfigFile returns the path of the generated ssh_config, or "" if the
// keyring is not a folder.
func (k *Keyring) ConfigFile() string {
	if dir, ok := k.store.(folder); ok {
		return dir.Locate(configName)
	}
	return ""
}

// Get returns ref's record. If there is none yet, it is empty.
func (k *Keyring) Get(ctx context.Context, ref Ref) (*Record, error) {
	own, _, err := k.find(ctx, ref)
	return own, err
}

// Records returns every record, ordered by host, port and user.
func (k *Keyring) Records(ctx context.Context) ([]*Record, error) {
	ids, err := k.store.List(ctx, recordsDir)
	if err != nil {
		return nil, err
	}
	records := make([]*Record, len(ids))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i, id := range ids {
		group.Go(func() (err error) {
			records[i], err = k.load(ctx, id)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	records = slices.DeleteFunc(records, func(r *Record) bool { return r == nil })
	slices.SortFunc(records, func(a, b *Record) int {
		return cmp.Or(cmp.Compare(a.HostName, b.HostName), cmp.Compare(a.Port, b.Port), cmp.Compare(a.User, b.User), cmp.Compare(a.Via, b.Via))
	})
	return records, nil
}

// Named returns the one record that has been asked for as name, whatever that
// resolves to now, or nil if none has. It reads every record.
func (k *Keyring) Named(ctx context.Context, name string) (*Record, error) {
	records, err := k.Records(ctx)
	records = slices.DeleteFunc(records, func(r *Record) bool { return r.Name(name) == nil })
	if err != nil || len(records) == 0 {
		return nil, err
	}
	if present := slices.DeleteFunc(slices.Clone(records), func(r *Record) bool { return r.Name(name).Left > 0 }); len(present) > 0 {
		records = present
	}
	if len(records) > 1 {
		return nil, fmt.Errorf("%s has stood for both %s and %s; name one of them", name, records[0], records[1])
	}
	return records[0], nil
}

// Update applies change to ref's record, which is empty if it is new, and
// returns the result once it is stored durably. If change returns an error,
// nothing is stored.
//
// When another writer came first, change is run again on the fresh record. That
// record may already hold its effect, if only the store's answer was lost. So
// change must be idempotent and do nothing but edit the record. It may archive
// keys, but not remove them.
func (k *Keyring) Update(ctx context.Context, ref Ref, change func(*Record) error) (*Record, error) {
	for ctx.Err() == nil {
		r, err := k.Get(ctx, ref)
		if err != nil {
			return nil, err
		}
		if err = k.apply(ctx, r, change); err == nil {
			return r, nil
		} else if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
			return nil, fmt.Errorf("the state in %s cannot be written: %w", k, err)
		} else if !errors.Is(err, ErrConflict) {
			return nil, err
		}
	}
	return nil, context.Cause(ctx)
}

func (k *Keyring) apply(ctx context.Context, r *Record, change func(*Record) error) error {
	before, err := r.encode()
	if err != nil {
		return err
	}
	keys, handles := slices.Clone(r.Keys), r.handles()
	if err := change(r); err != nil {
		return err
	}
	for _, key := range keys {
		if r.Key(key.Public) == nil {
			return fmt.Errorf("key %s of %s can be archived but not removed", key.Public.Fingerprint(), r)
		}
	}
	if after, err := r.encode(); err != nil || bytes.Equal(before.Data, after.Data) {
		return err
	}
	// The index goes first: an entry that leads nowhere is ignored, while a
	// missing one would never be made up for.
	for handle, latest := range r.handles() {
		if was, known := handles[handle]; !known || latest && !was {
			if err := k.index(ctx, handle, r.ref().id(), latest); err != nil {
				return err
			}
		}
	}
	r.Updated = time.Now().UTC()
	entry, err := r.encode()
	if err != nil {
		return err
	}
	k.locateKeys(r)
	defer k.reading.noteWrite(r.ref().id())
	return k.store.Save(ctx, recordsDir+"/"+r.ref().id(), entry)
}

// load returns the record called id, or nil.
func (k *Keyring) load(ctx context.Context, id string) (*Record, error) {
	name := recordsDir + "/" + id
	entry, err := k.store.Load(ctx, name)
	if err != nil || entry.Revision == "" {
		return nil, err
	}
	r, err := decode(k.store.Locate(name+"/"+recordName), entry)
	if err != nil {
		return nil, err
	}
	if r.ref().id() != id {
		return nil, &FormatError{File: k.store.Locate(name + "/" + recordName), Reason: "it describes " + r.String() + ", whose record is kept elsewhere"}
	}
	k.locateKeys(r)
	return r, nil
}

func (k *Keyring) locateKeys(r *Record) {
	dir := recordsDir + "/" + r.ref().id() + "/"
	for i := range r.Keys {
		r.Keys[i].source = k.store.Locate(dir + r.Keys[i].fileName())
	}
}
