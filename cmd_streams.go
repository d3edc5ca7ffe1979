package sshure

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/sshure/sshure/internal/remote"
)

// packetSize is the most that one SSH data packet carries.
const packetSize = 32 << 10

// feed copies a command's input. Only the input's own end is passed on as one.
func feed(process *remote.Process, stdin io.Reader, stop context.CancelCauseFunc) {
	buffer := make([]byte, packetSize)
	for {
		n, err := stdin.Read(buffer)
		if _, err := process.Write(buffer[:n]); err != nil {
			return // the command has ended, and Wait says how
		}
		if errors.Is(err, io.EOF) {
			_ = process.CloseWrite()
			return
		} else if err != nil {
			stop(fmt.Errorf("reading the command's input: %w", err))
			return
		}
	}
}

// An outputGate passes a command's outputs on, one write at a time, until it is
// shut. Reads from a stalled link cannot be interrupted, so a stopped command's
// copies may outlive Wait; their writes must not.
type outputGate struct {
	mu     sync.Mutex
	closed bool
	failed bool
}

// copy reads to the end even when it cannot write, so that the command is not
// left blocked on its output.
func (g *outputGate) copy(w io.Writer, r io.Reader, stop context.CancelCauseFunc) {
	buffer := make([]byte, 512)
	for {
		n, err := r.Read(buffer)
		if n > 0 && w != nil {
			g.write(w, buffer[:n], stop)
		}
		if err != nil {
			return
		}
		if n == len(buffer) && n < 4*packetSize { // most commands print little
			buffer = make([]byte, 4*n)
		}
	}
}

func (g *outputGate) write(w io.Writer, data []byte, stop context.CancelCauseFunc) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return
	}
	if _, err := w.Write(data); err != nil {
		g.closed, g.failed = true, true
		stop(fmt.Errorf("writing the command's output: %w", err))
	}
}

func (g *outputGate) shut() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = true
}

// An outputPipe is an [io.Pipe] whose reader may leave the end unread, as with a
// pipe of the operating system.
type outputPipe struct {
	pipe    *io.PipeReader
	writer  *io.PipeWriter
	arrived chan struct{} // closed when the rest of the output is in memory

	mu   sync.Mutex
	rest bytes.Buffer
}

func newOutputPipe() *outputPipe {
	r, w := io.Pipe()
	return &outputPipe{pipe: r, writer: w, arrived: make(chan struct{})}
}

func (o *outputPipe) Read(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.rest.Len() > 0 {
		return o.rest.Read(p)
	}
	return o.pipe.Read(p)
}

func (o *outputPipe) Close() error { return o.pipe.Close() }

// buffer takes in what has arrived and is unread: at most one SSH window.
func (o *outputPipe) buffer() {
	o.mu.Lock()
	defer o.mu.Unlock()
	_, _ = o.rest.ReadFrom(o.pipe) // Read meets the same error afterwards
}
