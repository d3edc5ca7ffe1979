package transfer

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/pkg/sftp"
	"golang.org/x/sync/semaphore"
)

// maxReading bounds the sizes of the folders that are read at once, since SFTP's
// client holds each whole.
const maxReading = 4 << 20

// A lister reads folders one call at a time: local ones, or a host's by SFTP.
type lister interface {
	Stat(name string) (fs.FileInfo, error)
	ReadLink(name string) (string, error)
	readDir(ctx context.Context, name string, take func(fs.FileInfo) error) error
}

// walk lists the tree a level at a time, with up to width calls at once. If only
// is not nil, it passes over other names in the root.
func (t *tree) walk(ctx context.Context, files lister, width int, only []string) error {
	info, err := files.Stat(t.root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := t.add(".", entryOf(info)); err != nil || !info.IsDir() {
		return err
	}
	slices.Sort(only)
	var mu sync.Mutex
	var next []item
	take := func(dir string, info fs.FileInfo) (err error) {
		name, e := strings.TrimPrefix(dir+"/"+info.Name(), "./"), entryOf(info)
		if _, listed := slices.BinarySearch(only, name); dir == "." && only != nil && !listed {
			return nil
		}
		if e.isLink() {
			if e.link, err = files.ReadLink(t.path(name)); err != nil {
				return err
			}
		}
		mu.Lock()
		defer mu.Unlock()
		if e.mode.IsDir() && !stageName.MatchString(info.Name()) {
			next = append(next, item{entry: e, name: name})
		}
		return t.add(name, e)
	}
	reading := semaphore.NewWeighted(maxReading)
	for level := []item{{name: "."}}; len(level) > 0 && err == nil; level, next = next, nil {
		err = inParallel(ctx, width, level, func(ctx context.Context, dir item) error {
			if err := reading.Acquire(ctx, min(dir.size, maxReading)); err != nil {
				return err
			}
			defer reading.Release(min(dir.size, maxReading))
			return files.readDir(ctx, t.path(dir.name), func(info fs.FileInfo) error { return take(dir.name, info) })
		})
	}
	return err
}

func entryOf(info fs.FileInfo) entry {
	e := entry{mode: info.Mode() & (fs.ModeType | modeBits), size: max(info.Size(), 0), mtime: info.ModTime()}
	if stat, ok := info.Sys().(*sftp.FileStat); ok {
		e.uid, e.gid = int(stat.UID), int(stat.GID)
	} else if e.uid, e.gid = owner(info); runtime.GOOS == "windows" { // which calls everything writable by all
		e.mode &^= 0o022
	}
	return e
}

// listLocal is like a [host]'s list.
func listLocal(ctx context.Context, root string, only []string) (*tree, error) {
	root, err := resolveLocal(root)
	if err != nil {
		return nil, err
	}
	return listTree(root, func(t *tree) error {
		err := t.walk(ctx, localFiles{}, localWidth, only)
		if t.uid = max(os.Getuid(), 0); t.isDir() {
			t.real = realLocal(root)
		}
		return err
	})
}

type localFiles struct{}

func (localFiles) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }

func (localFiles) ReadLink(name string) (string, error) {
	target, err := os.Readlink(name)
	return filepath.ToSlash(target), err
}

func (localFiles) readDir(ctx context.Context, name string, take func(fs.FileInfo) error) error {
	folder, err := os.Open(name)
	if err != nil {
		return err
	}
	defer folder.Close()
	for err == nil {
		var infos []fs.FileInfo
		infos, err = folder.Readdir(1024) // one folder may hold millions
		for _, info := range infos {
			if err := cmp.Or(context.Cause(ctx), take(info)); err != nil {
				return err
			}
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
