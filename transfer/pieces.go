package transfer

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"sync"
	"sync/atomic"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/remote"
)

//go:embed pieces.sh
var piecesScript string

const (
	// blockSize is the unit in which pieces.sh counts.
	blockSize = 64 << 10
	// pieceSize exceeds a session's window. So a command that ends early shows as a
	// short piece, before an order can be left waiting for it.
	pieceSize = 4 << 20
)

// A piece is part of a file. Only a file's last one ends within a block.
type piece struct{ offset, length int64 }

// order returns the line that announces the piece to pieces.sh.
func (p piece) order() string {
	return fmt.Sprintln(p.offset/blockSize, (p.length+blockSize-1)/blockSize)
}

// A cutter hands out a large file's pieces to the commands that share it over a
// long link, so that a slow connection gets few. Each command stays for as many
// as it can get: a new one costs round trips, and sshd copies a new session's
// buffer each time that it grows by a packet.
type cutter struct {
	item
	taken atomic.Int64
}

func (c *cutter) next(size int64) (piece, bool) {
	offset := c.taken.Add(size) - size
	return piece{offset, min(size, c.size-offset)}, offset < c.size
}

// tasks returns as many tasks as the file can keep busy. Each calls carry with a
// piece of the given size for as long as there is one.
func (c *cutter) tasks(size int64, carry func(context.Context, *sshure.Conn, piece) error) []task {
	tasks := make([]task, min(c.size/pieceSize, 256))
	for i := range tasks {
		tasks[i] = func(ctx context.Context, conn *sshure.Conn) error {
			for first, ok := c.next(size); ok; first, ok = c.next(size) {
				if err := carry(ctx, conn, first); err != nil {
					return err
				}
			}
			return nil
		}
	}
	return tasks
}

// sendPieces returns the tasks that copy a large file to its stage.
func (s *shell) sendPieces(p *plan, start string, it item) []task {
	start += remote.Compact(piecesScript) + "mkdir -p " + remote.Quote("./"+path.Dir(it.staged)) + "\n"
	c, take, size := &cutter{item: it}, "put_pieces ", int64(pieceSize)
	if s.flavor != flavorGNU {
		take, size = "put_piece ", runSize
	}
	compress := sync.OnceValue(func() bool { return s.gzip && p.compressible(it) })
	return c.tasks(size, func(ctx context.Context, conn *sshure.Conn, first piece) error {
		in := input{take: take + remote.Quote("./"+it.staged), fill: func(w io.Writer) error {
			err := p.writePiece(ctx, w, it, first)
			for err == nil && s.flavor == flavorGNU {
				part, ok := c.next(size)
				if !ok {
					break
				}
				err = p.writePiece(ctx, w, it, part)
			}
			return err
		}}
		if compress() {
			in = in.compressed()
		}
		return s.pour(ctx, conn, start, in)
	})
}

func (p *plan) writePiece(ctx context.Context, w io.Writer, it item, part piece) error {
	if _, err := io.WriteString(w, part.order()); err != nil {
		return err
	}
	return p.copySource(ctx, w, it, part, nil)
}

// fetchPieces returns the tasks that copy a large file from the host to its stage.
func (s *shell) fetchPieces(p *plan, it item, dst localFolder) []task {
	c := &cutter{item: it}
	return c.tasks(pieceSize, func(ctx context.Context, conn *sshure.Conn, first piece) error {
		file, err := dst.OpenFile(it.staged, os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		cmd := s.command(ctx, conn, remote.Compact(piecesScript)+`get_pieces "$1"`, p.from.path(it.from))
		orders, err := cmd.StdinPipe()
		if err == nil {
			err = stream(cmd, func(r io.Reader) error { return c.receive(file, r, orders, first, p.meter) })
		}
		if errors.Is(err, io.EOF) {
			err = errChanged(p.from.path(it.from))
		}
		return errors.Join(err, file.Close())
	})
}

// receive orders pieces and writes them to file. It orders each while the one
// before is on its way, so that the link never runs dry.
func (c *cutter) receive(file *os.File, r io.Reader, orders io.WriteCloser, first piece, meter *Meter) error {
	// An order that cannot be sent shows as the early end of r.
	defer orders.Close()
	_, _ = io.WriteString(orders, first.order())
	buffer := make([]byte, 128<<10)
	for part, more := first, true; more; {
		sink, length := meter.counting(io.NewOffsetWriter(file, part.offset)), part.length
		if part, more = c.next(pieceSize); more {
			_, _ = io.WriteString(orders, part.order())
		}
		if n, err := io.CopyBuffer(sink, io.LimitReader(r, length), buffer); n < length {
			return cmp.Or(err, io.EOF)
		}
	}
	return nil
}
