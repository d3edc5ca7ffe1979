package transfer

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/sshure/sshure"
)

func (s *shell) fetch(ctx context.Context, p *plan, files []item, dst localFolder) error {
	large, runs := batches(files, maxArguments)
	if !p.from.isDir() { // tar would take a link for itself, and /proc's files for empty
		large, runs = files, nil
	}
	var tasks []task
	var cut []item
	for _, it := range large {
		if !s.far() || it.size <= pieceSize {
			tasks = append(tasks, func(ctx context.Context, conn *sshure.Conn) error {
				return dst.write(it, func(file *os.File) error {
					cmd := s.command(ctx, conn, `exec cat "$1"`, sourcePath(p, it))
					cmd.Stdout = &meteredWriter{sink: file, meter: p.meter}
					return cmd.Run()
				})
			})
			continue
		}
		cut = append(cut, it)
		for offset, length := range s.pieces(it.size) {
			tasks = append(tasks, func(ctx context.Context, conn *sshure.Conn) error {
				return s.fetchPiece(ctx, conn, p, it, offset, length, dst)
			})
		}
	}
	for _, run := range runs {
		tasks = append(tasks, func(ctx context.Context, conn *sshure.Conn) error { return s.fetchRun(ctx, conn, p, run, dst) })
	}
	if err := s.run(ctx, tasks, p.result.Bytes); err != nil {
		return complaint(err)
	}
	return s.finishPieces(ctx, p, cut, dst)
}

func sourcePath(p *plan, it item) string { return strings.TrimSuffix(p.from.root+"/"+it.from, "/.") }

func (s *shell) fetchPiece(ctx context.Context, conn *sshure.Conn, p *plan, it item, offset, length int64, dst localFolder) error {
	file, err := dst.OpenFile(it.staged, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	read := fmt.Sprintf(`exec dd if="$1" bs=%d skip=%d count=%d`, blockSize, offset/blockSize, (length+blockSize-1)/blockSize)
	err = stream(s.command(ctx, conn, read, sourcePath(p, it)), func(r io.Reader) error {
		_, err := io.CopyN(&meteredWriter{sink: io.NewOffsetWriter(file, offset), meter: p.meter}, r, length)
		if errors.Is(err, io.EOF) {
			return errChanged(sourcePath(p, it))
		}
		return err
	})
	return errors.Join(err, file.Close())
}

// finishPieces gives files that came in pieces their attributes, once it is
// clear that the pieces are of one file. One that only grew is taken for a log.
func (s *shell) finishPieces(ctx context.Context, p *plan, files []item, dst localFolder) error {
	return inParallel(ctx, sessions, files, func(ctx context.Context, it item) error {
		again, err := (&shell{conn: s.conn, options: s.options}).list(ctx, sourcePath(p, it), nil, true)
		if err != nil {
			return err
		}
		if now := again.entries["."]; now.size <= it.size && !now.mtime.Equal(it.mtime) {
			return errChanged(sourcePath(p, it))
		}
		if it.uid != 0 || it.gid != 0 {
			_ = dst.Lchown(it.staged, it.uid, it.gid) // as far as we may
		}
		return errors.Join(dst.Chmod(it.staged, it.mode&modeBits), dst.Chtimes(it.staged, it.mtime, it.mtime))
	})
}

// packScript turns off GNU tar's reading of backslashes in names, and the extra
// entries that macOS adds.
const packScript = `cd "$1" && shift && LC_ALL=C TAR_OPTIONS=--no-unquote COPYFILE_DISABLE=1 exec tar -cf - "$@"`

// grownText is all that GNU tar says about logs that are being written to.
var grownText = regexp.MustCompile(`^(tar: .*: file changed as we read it\n)+$`)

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
	if exit, ok := errors.AsType[*sshure.ExitError](err); ok && exit.Code == 1 && grownText.Match(exit.Stderr) {
		return unpackErr
	}
	return err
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
			_, err := io.CopyBuffer(&meteredWriter{sink: file, meter: p.meter}, struct{ io.Reader }{content}, buffer)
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
