package keyring

import (
	"context"
	"errors"
)

// A Store keeps a keyring's entries under slash-separated names. One that
// cannot be read returns an error: it never passes for empty.
type Store interface {
	// Load returns the entry called name, or the zero Entry if there is none.
	Load(ctx context.Context, name string) (Entry, error)
	// Save stores entry durably, provided that what is stored under name still
	// has entry's Revision. Otherwise it returns ErrConflict.
	Save(ctx context.Context, name string, entry Entry) error
	// List returns the last part of each name in dir.
	List(ctx context.Context, dir string) ([]string, error)
	// Locate returns a path or URL by which a person finds name.
	Locate(name string) string
}

// An Entry is what a [Store] keeps under one name.
type Entry struct {
	Data     []byte            // a JSON document without secrets
	Secrets  map[string][]byte // private keys by file name; one never changes once saved
	Revision string            // the store's mark for this content; empty if nothing is stored
}

// ErrConflict reports that an entry has changed since it was loaded.
var ErrConflict = errors.New("changed by another writer")

const (
	recordsDir = "hosts"
	indexDir   = "index"
	recordName = "record.json"
	configName = "ssh_config"
)
