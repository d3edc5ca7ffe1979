package transfer

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/sshure/sshure"
)

// An input is a stream of new content, and the command on the host that takes it.
type input struct {
	take   string
	fill   func(io.Writer) error
	output io.Writer // takes the command's
}

// pour runs start and then in's command.
func (s *shell) pour(ctx context.Context, conn *sshure.Conn, start string, in input) error {
	r, w := io.Pipe()
	defer r.Close()
	go func() {
		buffered := bufio.NewWriterSize(w, record)
		err := in.fill(buffered)
		if err == nil {
			err = buffered.Flush()
		}
		w.CloseWithError(err)
	}()
	cmd := s.command(ctx, conn, start+in.take+"; keep")
	cmd.Stdin, cmd.Stdout = r, in.output
	return cmd.Run()
}

func (in input) compressed() input {
	// To the command, a stream that ends early may pass for a whole one.
	return input{take: "{ gzip -d || kill $$; } | " + in.take, fill: func(w io.Writer) error {
		compressor, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // a valid level
		return cmp.Or(in.fill(compressor), compressor.Close())
	}}
}

const (
	// record is how much a paced tar reads for each dot that it prints.
	record = 128 * 512
	// pacePatience is how long a pacer waits for a dot before it lets everything pass.
	pacePatience = 250 * time.Millisecond
)

// paced keeps the input of GNU tar from running far ahead of it. sshd holds what
// the command has yet to read, and copies all of that for each further packet,
// which on a quick link costs it more than tar's own work.
func (in input) paced(roundTrip time.Duration) input {
	p := &pacer{lead: 4*record + record*int64(roundTrip/time.Millisecond), moved: make(chan struct{}, 1)}
	return input{
		take: in.take + " -b 128 --checkpoint=1 --checkpoint-action=dot",
		fill: func(w io.Writer) error {
			return in.fill(writerFunc(func(data []byte) (int, error) { return p.send(w, data) }))
		},
		output: writerFunc(p.count),
	}
}

type pacer struct {
	lead  int64        // how many bytes may be unread
	ahead atomic.Int64 // how many are
	moved chan struct{}
	off   bool
}

func (p *pacer) send(w io.Writer, data []byte) (int, error) {
	for !p.off && p.ahead.Load() >= p.lead {
		select {
		case <-p.moved:
		case <-time.After(pacePatience):
			p.off = true
		}
	}
	p.ahead.Add(int64(len(data)))
	return w.Write(data)
}

func (p *pacer) count(dots []byte) (int, error) {
	p.ahead.Add(-record * int64(len(dots)))
	select {
	case p.moved <- struct{}{}:
	default:
	}
	return len(dots), nil
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }
