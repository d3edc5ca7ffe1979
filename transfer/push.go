package transfer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sshure/sshure"
)

// Push makes dst on the host a copy of the local file or tree src. If src is a
// file and dst is a folder or ends in a slash, the copy goes into it.
func Push(ctx context.Context, conn *sshure.Conn, src, dst string, options Options) (Result, error) {
	result, err := push(ctx, conn, src, dst, options)
	if errors.Is(err, errOvertaken) {
		return push(ctx, conn, src, dst, options)
	}
	return result, err
}

// errOvertaken means that another transfer made the same new folder first, as
// happens where hosts share a file system.
var errOvertaken = errors.New("a folder appeared while it was being copied")

func push(ctx context.Context, conn *sshure.Conn, src, dst string, options Options) (Result, error) {
	if src == "" || dst == "" {
		return Result{}, errNoPath
	}
	info, err := os.Stat(src)
	if err != nil {
		return Result{}, err
	}
	if hidesItsSize(src, info) {
		return Result{}, fmt.Errorf("%s has content but no size, as files in /proc do; push a copy of it", src)
	}
	root, err := resolveOnHost(ctx, conn, dst, options)
	if err != nil {
		return Result{}, err
	}
	base := filepath.Base(src)
	only, why := []string{base}, toAdd
	if info.IsDir() && options.Delete {
		only, why = nil, toDelete
	} else if info.IsDir() {
		if only, err = namesIn(src); err != nil {
			return Result{}, err
		}
	}

	var from *tree
	var walk errgroup.Group
	walk.Go(func() (err error) {
		if from, err = listLocal(ctx, src, nil); err != nil {
			return err
		}
		return from.checkSource(src)
	})
	far, to, err := survey(ctx, conn, options, root, only, why)
	if err == nil {
		defer far.close()
	}
	if err := errors.Join(walk.Wait(), err); err != nil {
		return Result{}, err
	}

	p, err := newPlan(from, to, base, strings.HasSuffix(dst, "/"))
	if err != nil {
		return Result{}, err
	}
	return p.carryOut(ctx, far, options, far.send)
}

func namesIn(dir string) ([]string, error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	names, err := folder.Readdirnames(-1)
	return append([]string{}, names...), err
}

func hidesItsSize(name string, info fs.FileInfo) bool {
	if !info.Mode().IsRegular() || info.Size() > 0 {
		return false
	}
	file, err := openLocal(name)
	if err != nil {
		return false
	}
	defer file.Close()
	n, _ := file.Read(make([]byte, 1))
	return n > 0
}
