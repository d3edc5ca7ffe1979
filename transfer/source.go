package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress"
)

func openLocal(name string) (*os.File, error) { return os.OpenFile(name, os.O_RDONLY|noWait, 0) }

func errChanged(name string) error { return fmt.Errorf("%s changed while it was being copied", name) }

// withSource has use read part of a local file. It fails if the file ends early,
// or was rewritten since it was listed.
func (p *plan) withSource(ctx context.Context, it item, part piece, use func(io.Reader) error) error {
	file, err := openLocal(p.from.path(it.from))
	if err != nil {
		return errors.New(err.Error()) // a local refusal must not pass for the host's
	}
	defer file.Close()
	if err := use(&source{ctx, file, part, p.meter}); err != nil {
		return err
	}
	info, err := file.Stat()
	if err == nil && it.rewritten(entryOf(info)) {
		return errChanged(file.Name())
	}
	return err
}

// copySource writes part of a local file to w.
func (p *plan) copySource(ctx context.Context, w io.Writer, it item, part piece, buffer []byte) error {
	return p.withSource(ctx, it, part, func(r io.Reader) error {
		_, err := io.CopyBuffer(w, r, buffer)
		return err
	})
}

// A source counts what is read of a file, and ends with its context.
type source struct {
	ctx   context.Context
	file  *os.File
	left  piece
	meter *Meter
}

func (s *source) Read(p []byte) (int, error) {
	if s.left.length == 0 {
		return 0, io.EOF
	}
	n, err := s.file.ReadAt(p[:min(int64(len(p)), s.left.length)], s.left.offset)
	s.left = piece{s.left.offset + int64(n), s.left.length - int64(n)}
	s.meter.done.Add(int64(n))
	if errors.Is(err, io.EOF) {
		return n, errChanged(s.file.Name())
	}
	return n, cmp.Or(err, context.Cause(s.ctx))
}

// compressible guesses whether a tar of the items would shrink enough to save a
// round trip, from a sample in its middle.
func (p *plan) compressible(items ...item) bool {
	// TCP sends firstWindow at once, and up to smallFile headers are a tenth of a tar.
	const firstWindow, smallFile = 14 << 10, 16 << 10
	size := tarSize(items...)
	half := split(items, size/2, func(it item) int64 { return tarSize(it) })[0]
	it := half[len(half)-1]
	if tarSize(it) < smallFile || size < firstWindow {
		return size >= firstWindow
	}
	file, err := openLocal(p.from.path(it.from))
	if err != nil {
		return false
	}
	defer file.Close()
	sample := make([]byte, min(it.size/2, 64<<10))
	n, _ := file.ReadAt(sample, it.size/2) // the copy itself reports a failure
	return compress.Estimate(sample[:n]) > 0.1
}
