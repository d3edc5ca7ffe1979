package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/klauspost/compress"
)

// listLocal lists root. If only is not nil, it passes over other names in root.
func listLocal(ctx context.Context, root string, only []string) (*tree, error) {
	root, err := resolveLocal(root)
	if err != nil {
		return nil, err
	}
	t := newTree(root)
	t.uid = max(os.Getuid(), 0)
	info, err := os.Stat(t.root)
	if errors.Is(err, fs.ErrNotExist) {
		return t, nil
	} else if err != nil {
		return nil, err
	}
	if t.entries["."] = localEntry(info); !info.IsDir() {
		return t, nil
	}
	t.real = realLocal(root)
	slices.Sort(only)
	var walk func(dir string) error
	walk = func(dir string) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		folder, err := os.Open(filepath.Join(t.root, dir))
		if err != nil {
			return err
		}
		infos, err := folder.Readdir(-1)
		if err = errors.Join(err, folder.Close()); err != nil {
			return err
		}
		for _, info := range infos {
			name, e := path.Join(dir, info.Name()), localEntry(info)
			if _, listed := slices.BinarySearch(only, name); dir == "." && only != nil && !listed {
				continue
			}
			if e.isLink() {
				if e.link, err = os.Readlink(filepath.Join(t.root, name)); err != nil {
					return err
				}
				e.link = filepath.ToSlash(e.link)
			}
			if err = t.add(name, e); err == nil && t.entries[name].mode.IsDir() {
				err = walk(name)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	return t, walk(".")
}

func localEntry(info fs.FileInfo) entry {
	e := entry{mode: info.Mode() & (fs.ModeType | modeBits), size: info.Size(), mtime: info.ModTime()}
	e.uid, e.gid = owner(info)
	if runtime.GOOS == "windows" { // which calls everything writable by all
		e.mode &^= 0o022
	}
	return e
}

// A sourceFile is part of a local file. It fails rather than end early.
type sourceFile struct {
	*os.File
	offset, end int64
}

func (p *plan) openSource(it item, offset, length int64) (*sourceFile, error) {
	file, err := os.OpenFile(filepath.Join(p.from.root, it.from), os.O_RDONLY|noWait, 0)
	return &sourceFile{file, offset, offset + length}, err
}

func (f *sourceFile) Read(p []byte) (int, error) {
	if f.offset >= f.end {
		return 0, io.EOF
	}
	n, err := f.ReadAt(p[:min(int64(len(p)), f.end-f.offset)], f.offset)
	f.offset += int64(n)
	if errors.Is(err, io.EOF) {
		err = errChanged(f.Name())
	}
	return n, err
}

// check fails if the file was rewritten since it was listed.
func (f *sourceFile) check(it item) error {
	info, err := f.Stat()
	if err == nil && it.rewritten(localEntry(info)) {
		return errChanged(f.Name())
	}
	return err
}

// copySource writes part of a local file to w.
func (p *plan) copySource(ctx context.Context, w io.Writer, it item, part piece, buffer []byte) error {
	file, err := p.openSource(it, part.offset, part.length)
	if err != nil {
		return err
	}
	if _, err = io.CopyBuffer(w, meteredReader{ctx, file, p.meter}, buffer); err == nil {
		err = file.check(it)
	}
	return errors.Join(err, file.Close())
}

// compressible guesses from a sample whether the file would shrink by much.
func (p *plan) compressible(it item) bool {
	file, err := p.openSource(it, it.size/2, 64<<10)
	if err != nil {
		return false
	}
	defer file.Close()
	sample, _ := io.ReadAll(file) // the copy itself reports a failure
	return compress.Estimate(sample) > 0.1
}

func hidesItsSize(name string, info fs.FileInfo) bool {
	if !info.Mode().IsRegular() || info.Size() > 0 {
		return false
	}
	file, err := os.OpenFile(name, os.O_RDONLY|noWait, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	n, _ := file.Read(make([]byte, 1))
	return n > 0
}

func errChanged(name string) error { return fmt.Errorf("%s changed while it was being copied", name) }

// A localFolder is the destination of a pull. No name leads out of it.
type localFolder struct {
	*os.Root
}

// pullInto carries out a plan whose destination is local.
func pullInto(ctx context.Context, from host, p *plan) error {
	if p.from.coarse {
		if err := p.from.settle(ctx, p.files); err != nil {
			return err
		}
	}
	mode := fs.ModePerm
	if p.top == "." { // a private tree is private from the start
		mode = p.from.entries["."].mode.Perm() | 0o700
	}
	if err := cmp.Or(os.MkdirAll(filepath.Dir(p.root), fs.ModePerm), os.MkdirAll(p.root, mode)); err != nil {
		return err
	}
	root, err := os.OpenRoot(p.root)
	if err != nil {
		return err
	}
	defer root.Close()
	dst := localFolder{root}
	return p.apply(ctx, dst, localWidth, func(files []item) error { return from.fetch(ctx, p, files, dst) })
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
	if err = fill(file); err == nil && (it.uid != 0 || it.gid != 0) {
		_ = file.Chown(it.uid, it.gid) // as far as we may
	}
	if err == nil {
		err = file.Chmod(it.mode & modeBits)
	}
	if err = errors.Join(err, file.Close()); err != nil || it.mtime.IsZero() {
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
