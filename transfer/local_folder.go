package transfer

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
)

// A localFolder is the destination of a pull. No name leads out of it.
type localFolder struct {
	*os.Root
}

// localWidth is how many local calls run at once.
const localWidth = 4

// RemoveAll also removes folders that are read-only.
func (f localFolder) RemoveAll(name string) error {
	if err := f.Root.RemoveAll(name); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	_ = fs.WalkDir(f.FS(), name, func(name string, d fs.DirEntry, _ error) error {
		if d != nil && d.IsDir() {
			_ = f.Chmod(name, 0o700) // the second try reports what matters
		}
		return nil
	})
	return f.Root.RemoveAll(name)
}

// A localWriter makes staged files. It keeps the last folder open, since
// neighbours come together and [os.Root] walks each name from the top.
type localWriter struct {
	top  localFolder
	name string
	dir  *os.Root
}

// write makes the item's staged file, has fill put in its content, and gives it
// the item's attributes.
func (w *localWriter) write(it item, fill func(*os.File) error) (err error) {
	dir, base := path.Split(it.staged)
	if w.dir == nil || dir != w.name {
		w.close()
		if w.dir, err = w.top.OpenRoot(strings.TrimSuffix(dir, "/")); err != nil {
			return err
		}
		w.name = dir
	}
	file, err := w.dir.OpenFile(base, os.O_WRONLY|os.O_CREATE|os.O_EXCL|noWait, 0o600)
	if err != nil {
		return err
	}
	if err = cmp.Or(fill(file), it.seal(file)); err != nil || it.mtime.IsZero() {
		return err
	}
	return w.dir.Chtimes(base, it.mtime, it.mtime)
}

func (w *localWriter) close() {
	if w.dir != nil {
		_ = w.dir.Close()
		w.dir = nil
	}
}

// write is for a file on its own.
func (f localFolder) write(it item, fill func(*os.File) error) error {
	w := localWriter{top: f}
	defer w.close()
	return w.write(it, fill)
}
