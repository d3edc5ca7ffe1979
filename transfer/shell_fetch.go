package transfer

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/sshure/sshure"
)

// oneRead is the size up to which a host reads a file in one go, or as good as.
const oneRead = 128 << 10

func (s *shell) fetch(ctx context.Context, p *plan, files []item, dst localFolder) error {
	large, runs := s.batches(files)
	if !p.from.isDir() { // tar would take a link for itself, and /proc's files for empty
		large, runs = files, nil
	}
	var tasks []task
	cut, whole := partition(large, func(it item) bool { return s.far() && it.size >= largeFar })
	for _, it := range cut {
		tasks = append(tasks, s.fetchPieces(p, it, dst)...)
	}
	for _, it := range whole {
		tasks = append(tasks, func(ctx context.Context, conn *sshure.Conn) error { return s.fetchFile(ctx, conn, p, it, dst) })
	}
	for _, run := range runs {
		for _, part := range perCommand(run, func(it item) string { return it.from }) {
			tasks = append(tasks, func(ctx context.Context, conn *sshure.Conn) error { return s.fetchRun(ctx, conn, p, part, dst) })
		}
	}
	if err := s.run(ctx, tasks, p.result.Bytes); err != nil {
		return s.explainRead(err)
	}
	return s.finishPieces(ctx, p, cut, dst)
}

func (s *shell) fetchFile(ctx context.Context, conn *sshure.Conn, p *plan, it item, dst localFolder) error {
	err := dst.write(it, func(file *os.File) error {
		cmd := s.command(ctx, conn, `exec cat "$1"`, p.from.path(it.from))
		cmd.Stdout = p.meter.counting(file)
		return cmd.Run()
	})
	if err != nil || it.size <= oneRead {
		return err
	}
	return s.checkSource(ctx, p, it)
}

// checkSource fails if a file on the host was rewritten since it was listed.
func (s *shell) checkSource(ctx context.Context, p *plan, it item) error {
	again, err := (&shell{conn: s.conn, options: s.options}).list(ctx, p.from.path(it.from), nil, toRead)
	if err == nil && it.rewritten(again.entries["."]) {
		return errChanged(p.from.path(it.from))
	}
	return err
}

// finishPieces gives files that came in pieces their attributes, once it is
// clear that the pieces are of one file.
func (s *shell) finishPieces(ctx context.Context, p *plan, files []item, dst localFolder) error {
	return inParallel(ctx, sessions, files, func(ctx context.Context, it item) error {
		if err := s.checkSource(ctx, p, it); err != nil {
			return err
		}
		file, err := dst.OpenFile(it.staged, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return cmp.Or(it.seal(file), dst.Chtimes(it.staged, it.mtime, it.mtime))
	})
}

// packScript turns off GNU tar's reading of backslashes in names, and the extra
// entries that macOS adds.
const packScript = `cd "$1" && shift && LC_ALL=C TAR_OPTIONS=--no-unquote COPYFILE_DISABLE=1 exec tar -cf - "$@"`

// changedText is all that GNU tar says about files that are being written to.
var changedText = regexp.MustCompile(`^(tar: .*: file changed as we read it\n)+$`)

func (s *shell) fetchRun(ctx context.Context, conn *sshure.Conn, p *plan, run []item, dst localFolder) error {
	args := []string{p.from.root}
	for _, it := range run {
		args = append(args, "./"+it.from)
	}
	var unpackErr error
	err := stream(s.command(ctx, conn, packScript, args...), func(r io.Reader) error {
		unpackErr = s.unpack(r, p, run, dst)
		return unpackErr
	})
	exit, ok := errors.AsType[*sshure.ExitError](err)
	if !ok || exit.Code != 1 || !changedText.Match(exit.Stderr) {
		return err
	} else if unpackErr != nil {
		return unpackErr
	}
	return inParallel(ctx, sessions, changedIn(run, string(exit.Stderr)), func(ctx context.Context, it item) error { return s.checkSource(ctx, p, it) })
}

// changedIn returns the files that tar's complaints are about, or all of run if
// tar has respelled a name.
func changedIn(run []item, complaints string) []item {
	named := slices.DeleteFunc(slices.Clone(run), func(it item) bool { return !strings.Contains(complaints, "tar: ./"+it.from+": file changed") })
	if len(named) < strings.Count(complaints, "\n") {
		return run
	}
	return named
}

// unpack takes exactly the files of run from a tar. The names in it only select
// among those: where each goes was settled by the plan.
func (s *shell) unpack(r io.Reader, p *plan, run []item, dst localFolder) error {
	archive := tar.NewReader(bufio.NewReaderSize(r, 128<<10))
	w := localWriter{top: dst}
	defer w.close()
	buffer := make([]byte, 32<<10)
	staged := make(map[string]string, len(run))
	for _, it := range run {
		header, err := archive.Next()
		if err != nil {
			return fmt.Errorf("the host did not send %q: %w", it.from, err)
		}
		if strings.TrimPrefix(header.Name, "./") != it.from {
			return fmt.Errorf("the host sent %.200q in place of %q", header.Name, it.from)
		}
		if s.flavor == flavorBare {
			it.mode, it.mtime = fs.FileMode(header.Mode)&fs.ModePerm, header.ModTime //nolint:gosec // masked
		}
		content, twin := io.NopCloser(archive), staged[strings.TrimPrefix(header.Linkname, "./")]
		if header.Typeflag == tar.TypeLink && twin != "" {
			if content, err = dst.Open(twin); err != nil {
				return err
			}
		} else if header.Typeflag != tar.TypeReg {
			return errChanged(it.from)
		}
		err = w.write(it, func(file *os.File) error {
			_, err := io.CopyBuffer(p.meter.counting(file), struct{ io.Reader }{content}, buffer)
			return err
		})
		if err = errors.Join(err, content.Close()); err != nil {
			return err
		}
		staged[it.from] = it.staged
	}
	if header, err := archive.Next(); err == nil {
		return fmt.Errorf("the host sent %.200q unasked", header.Name)
	}
	return nil
}
