package keyring

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/sshure/sshure/internal/durable"
	"github.com/sshure/sshure/internal/textfile"
)

// maxFile is room for some thousands of rotations of one host.
const maxFile = 4 << 20

// A folder is a [Store] on disk. Each entry has a directory with its own lock
// and its own piece of ssh_config, so hosts never wait for each other.
type folder string

func (f folder) Locate(name string) string { return filepath.Join(string(f), filepath.FromSlash(name)) }

func (f folder) List(_ context.Context, dir string) ([]string, error) {
	entries, err := os.ReadDir(f.Locate(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func (f folder) Load(_ context.Context, name string) (Entry, error) {
	dir := f.Locate(name)
	entry, err := readEntry(dir)
	if err != nil || entry.Revision == "" {
		return Entry{}, err
	}
	files, err := os.ReadDir(dir)
	entry.Secrets = map[string][]byte{}
	for _, file := range files {
		if strings.HasPrefix(file.Name(), keyPrefix) && filepath.Ext(file.Name()) == "" {
			// One unreadable key must not hide the others; Key.Signer reports it.
			if text, err := textfile.Read(filepath.Join(dir, file.Name()), maxFile); err == nil {
				entry.Secrets[file.Name()] = text
			}
		}
	}
	return entry, err
}

func readEntry(dir string) (Entry, error) {
	file := filepath.Join(dir, recordName)
	data, err := textfile.Read(file, maxFile)
	if errors.Is(err, fs.ErrNotExist) {
		return Entry{}, nil
	}
	if err != nil {
		return Entry{}, &FormatError{File: file, Reason: strings.Replace(err.Error(), file+": ", "", 1)}
	}
	return Entry{Data: data, Revision: digest(string(data))}, nil
}

func (f folder) Save(ctx context.Context, name string, entry Entry) (err error) {
	if top, err := os.ReadFile(f.Locate(configName)); err == nil && len(top) > 0 && !bytes.Contains(top, []byte(strings.TrimSpace(generated))) {
		return &FormatError{File: f.Locate(configName), Line: 1, Reason: "sshure did not write this file, and needs its name; give the state a folder of its own"}
	}
	dir := f.Locate(name)
	if err := makeDir(dir); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir, ".lock"))
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	if stored, err := readEntry(dir); err != nil {
		return err
	} else if stored.Revision != entry.Revision {
		return ErrConflict
	}
	// The record goes last: whatever it lists, plain ssh can already use.
	if strings.HasPrefix(name, recordsDir+"/") {
		if err := f.writeForSSH(dir, entry); err != nil {
			return err
		}
	}
	return durable.WriteFile(filepath.Join(dir, recordName), entry.Data, 0o600)
}

// writeForSSH writes a record's key files and its part of the ssh_config.
func (f folder) writeForSSH(dir string, entry Entry) error {
	r, err := decode(dir, entry)
	if err != nil {
		return err
	}
	config, err := hostConfig(r, dir)
	if err != nil {
		return err
	}
	for _, key := range r.Keys {
		path := filepath.Join(dir, key.fileName())
		if _, err := os.Lstat(path); key.private == nil || err == nil {
			continue
		}
		// The public half is a convenience that ssh does without, so it is not synced.
		if err := os.WriteFile(path+".pub", []byte(key.Public.String()+" sshure\n"), 0o600); err != nil {
			return err
		}
		if err := durable.WriteFile(path, *key.private, 0o600); err != nil {
			return err
		}
	}
	if b := r.Bootstrap; b != nil && b.Public != (PublicKey{}) {
		if err := writeChanged(filepath.Join(dir, bootstrapName), b.Public.String()+"\n"); err != nil {
			return err
		}
	}
	if err := writeChanged(filepath.Join(dir, configName), config); err != nil {
		return err
	}
	return writeChanged(f.Locate(configName), topConfig(f))
}

func writeChanged(path, text string) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, []byte(text)) {
		return nil
	}
	return durable.WriteFile(path, []byte(text), 0o600)
}

// makeDir is like os.MkdirAll, but the new names survive a power cut.
func makeDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(dir)
	if parent != dir {
		if err := makeDir(parent); err != nil {
			return err
		}
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return durable.SyncDir(parent)
}

// homeDir is $HOME, or the account's home for a service that runs without it.
func homeDir() (string, error) {
	if home, err := os.UserHomeDir(); err == nil {
		return home, nil
	}
	account, err := user.Current()
	if err != nil {
		return "", err
	}
	return account.HomeDir, nil
}
