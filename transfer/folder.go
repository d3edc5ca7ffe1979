package transfer

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"time"
)

// A folder is a destination that is changed one call at a time: a local one, or
// one reached by SFTP. Names are relative to it.
type folder interface {
	Mkdir(name string, perm fs.FileMode) error
	Symlink(target, name string) error
	Rename(from, to string) error
	RemoveAll(name string) error
	Chmod(name string, mode fs.FileMode) error
	Chtimes(name string, atime, mtime time.Time) error
}

// apply carries out the plan in dst, making up to width calls at once. fill
// copies the regular files to their stages.
func (p *plan) apply(ctx context.Context, dst folder, width int, fill func(files []item) error) error {
	err := p.gather(ctx, dst, width, fill)
	if err == nil {
		err = p.commit(ctx, dst, width)
	}
	clean := context.WithoutCancel(ctx)
	err = cmp.Or(err, inParallel(clean, width, p.stages(), func(_ context.Context, stage string) error { return dst.RemoveAll(stage) }))
	for _, level := range slices.Backward(levels(p.finish)) {
		if err != nil {
			break
		}
		err = inParallel(ctx, width, level, func(_ context.Context, it item) error {
			err := dst.Chmod(it.name, it.mode&modeBits)
			if err == nil && !it.mtime.IsZero() {
				err = dst.Chtimes(it.name, it.mtime, it.mtime)
			}
			if errors.Is(err, fs.ErrPermission) { // a shared folder keeps its own
				return nil
			}
			return err
		})
	}
	return err
}

// levels groups folders by their depth, the outermost first.
func levels(folders []item) (levels [][]item) {
	for _, it := range folders {
		for len(levels) <= it.depth() {
			levels = append(levels, nil)
		}
		levels[it.depth()] = append(levels[it.depth()], it)
	}
	return levels
}

func (p *plan) gather(ctx context.Context, dst folder, width int, fill func([]item) error) error {
	for _, it := range p.unlock {
		if err := dst.Chmod(it.name, it.mode&modeBits); err != nil {
			return err
		}
	}
	var stages []item
	for _, stage := range p.stages() {
		stages = append(stages, item{staged: stage})
	}
	for _, level := range slices.Insert(levels(p.folders), 0, stages) {
		if err := inParallel(ctx, width, level, func(_ context.Context, it item) error { return dst.Mkdir(it.staged, 0o700) }); err != nil {
			return err
		}
	}
	links, files := partition(p.files, item.isLink)
	if err := fill(files); err != nil {
		return err
	}
	// Links come last, so that nothing is written through one even where two
	// names mean the same file, as when case is ignored.
	return inParallel(ctx, width, links, func(_ context.Context, it item) error { return dst.Symlink(it.link, it.staged) })
}

func (p *plan) commit(ctx context.Context, dst folder, width int) error {
	if err := inParallel(ctx, width, p.remove, func(_ context.Context, name string) error { return dst.RemoveAll(name) }); err != nil {
		return err
	}
	var names []string
	for dir, bases := range p.moves {
		for _, base := range bases {
			names = append(names, path.Join(dir, base))
		}
	}
	err := inParallel(ctx, width, names, func(_ context.Context, name string) error {
		return dst.Rename(path.Join(path.Dir(name), p.stage, path.Base(name)), name)
	})
	if err != nil {
		return err
	}
	return inParallel(ctx, width, p.chmod, func(_ context.Context, it item) error { return dst.Chmod(it.name, it.mode&modeBits) })
}

// A stagedFile is a file of a [folder] that is being written.
type stagedFile interface {
	io.Closer
	Chown(uid, gid int) error
	Chmod(mode fs.FileMode) error
}

// seal gives file the item's mode and, as far as we may, its owner, and closes it.
func (it item) seal(file stagedFile) error {
	if (it.uid != 0 || it.gid != 0) && file.Chown(it.uid, it.gid) != nil {
		_ = file.Chown(-1, it.gid)
	}
	return cmp.Or(file.Chmod(it.mode&modeBits), file.Close())
}
