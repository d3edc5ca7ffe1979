package transfer

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sshure/sshure"
)

// A host is the far side of a transfer, reached through its shell or by SFTP.
type host interface {
	// list lists root. If only is not nil, it may pass over other names in root.
	// Unless whole is set, it may pass over what it cannot read.
	list(ctx context.Context, root string, only []string, whole bool) (*tree, error)
	// send carries out a plan whose destination is on the host.
	send(ctx context.Context, p *plan) error
	// fetch copies regular files from the host to their stages.
	fetch(ctx context.Context, p *plan, files []item, dst localFolder) error
	// sums returns the SHA-256 of as many of the files as it can, in hexadecimal.
	sums(ctx context.Context, names []string) map[string]string
	close()
}

// survey lists root on the host, and returns the way that worked.
func survey(ctx context.Context, conn *sshure.Conn, options Options, root string, only []string, whole bool) (host, *tree, error) {
	sh := &shell{conn: conn, options: options}
	sh.openAhead(conn)
	t, err := sh.list(ctx, root, only, whole)
	if err == nil {
		return sh, t, nil
	}
	files, err := sftpInstead(ctx, conn, options.Sudo, err)
	if err != nil {
		return nil, nil, err
	}
	if t, err = files.list(ctx, root, only, whole); err != nil {
		files.close()
		return nil, nil, err
	}
	return files, t, nil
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
	var only []string
	if !info.IsDir() {
		only = []string{base}
	} else if !options.Delete {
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
	far, to, err := survey(ctx, conn, options, root, only, options.Delete && info.IsDir())
	if err == nil {
		defer far.close()
	}
	if err := errors.Join(walk.Wait(), err); err != nil {
		return Result{}, err
	}

	p, err := newPlan(from, to, base, strings.HasSuffix(dst, "/"))
	if err == nil {
		err = p.decide(ctx, far, options)
	}
	if err != nil {
		return Result{}, err
	}
	if options.DryRun || p.empty() {
		return p.result, nil
	}
	if to.coarse {
		err = from.settle(ctx, p.files)
	}
	if err == nil {
		err = far.send(ctx, p)
	}
	if err != nil {
		return Result{}, err
	}
	return p.result, nil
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

// notWritable is the error for a host that would not let us write below dir.
func notWritable(dir string, sudo bool, err error) error {
	fix := "use --sudo, or a destination that this user may write to"
	if sudo {
		fix = "choose a destination on a file system that root may write to"
	}
	return &sshure.NeedError{Err: err, Diagnosis: sshure.Diagnosis{
		Cause: sshure.PathNotWritable, Certain: true, Fix: fix,
		Message: fmt.Sprintf("cannot write in %q: %v", dir, err),
	}}
}
