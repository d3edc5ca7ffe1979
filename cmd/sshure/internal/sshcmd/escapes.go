package sshcmd

import "io"

// escapes filters input for the escape character at the start of a line, and
// gives the key that follows it to act. A key that act does not take passes on.
type escapes struct {
	input io.Reader
	char  byte
	act   func(key byte) bool

	midLine, pending bool
	ready            []byte
	err              error
}

func (e *escapes) Read(p []byte) (int, error) {
	for len(e.ready) == 0 && e.err == nil {
		var n int
		n, e.err = e.input.Read(p)
		for _, key := range p[:n] {
			e.take(key)
		}
	}
	if len(e.ready) == 0 {
		return 0, e.err
	}
	n := copy(p, e.ready)
	e.ready = e.ready[n:]
	return n, nil
}

func (e *escapes) take(key byte) {
	switch pending := e.pending; {
	case pending && key == e.char:
	case pending && e.act(key):
		e.pending = false
		return
	case pending:
		e.ready = append(e.ready, e.char)
	case !e.midLine && key == e.char:
		e.pending = true
		return
	}
	e.pending, e.midLine = false, key != '\r' && key != '\n'
	e.ready = append(e.ready, key)
}
