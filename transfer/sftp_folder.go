package transfer

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"time"

	"github.com/pkg/sftp"
)

// An sftpFolder is a [folder] on a host.
type sftpFolder struct {
	client *sftp.Client
	root   string
}

func (f sftpFolder) path(name string) string { return path.Join(f.root, name) }

func (f sftpFolder) write(it item, content io.Reader) error {
	file, err := f.client.OpenFile(f.path(it.staged), os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return err
	}
	// A LimitedReader tells the client how many writes it may have in flight.
	_, err = file.ReadFrom(io.LimitReader(content, it.size))
	if err = cmp.Or(err, it.seal(file)); err != nil {
		return err
	}
	return f.Chtimes(it.staged, it.mtime, it.mtime)
}

func (f sftpFolder) Mkdir(name string, perm fs.FileMode) error {
	if err := f.client.Mkdir(f.path(name)); err != nil || !stageName.MatchString(path.Base(name)) {
		return err // a stage's mode covers what is in it
	}
	return f.Chmod(name, perm)
}

func (f sftpFolder) Symlink(target, name string) error { return f.client.Symlink(target, f.path(name)) }

func (f sftpFolder) Chmod(name string, mode fs.FileMode) error {
	return f.client.Chmod(f.path(name), mode)
}

func (f sftpFolder) Chtimes(name string, atime, mtime time.Time) error {
	return f.client.Chtimes(f.path(name), atime, mtime)
}

// Rename replaces a file only where the server can do so in one step.
func (f sftpFolder) Rename(from, to string) error {
	if _, ok := f.client.HasExtension("posix-rename@openssh.com"); ok {
		return f.client.PosixRename(f.path(from), f.path(to))
	}
	return f.client.Rename(f.path(from), f.path(to))
}

// RemoveAll never follows a link, as the client's own does.
func (f sftpFolder) RemoveAll(name string) error {
	info, err := f.client.Lstat(f.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if !info.IsDir() {
		return f.client.Remove(f.path(name))
	}
	_ = f.Chmod(name, 0o700) // in case it is read-only
	infos, err := f.client.ReadDir(f.path(name))
	for _, info := range infos {
		err = cmp.Or(err, f.RemoveAll(name+"/"+info.Name()))
	}
	return cmp.Or(err, f.client.RemoveDirectory(f.path(name)))
}
