// Package report shows what happened on each host, as text for a person or as
// JSON for a script. It escapes all text that it is given.
package report

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/term"

	"github.com/sshure/sshure/internal/escape"
)

// A Screen is stdout and stderr, shared by hosts that work in parallel. Each
// write is whole, and makes way for questions and the progress line.
type Screen struct {
	Stdout, Stderr *Stream
	// JSON makes [Results] write JSON to Stdout in place of text.
	JSON bool
	// Closed, if set, is called when a write finds that the reader has gone, as head
	// does once it has enough. It must not write.
	Closed func()

	mu sync.Mutex
	// progressShown is set while the last line of the terminal is the progress line.
	progressShown bool
	// midLine is set while the terminal's last line is unfinished output.
	midLine bool
}

// A Stream is one of a [Screen]'s outputs. Write passes bytes unchanged.
type Stream struct {
	screen *Screen
	w      io.Writer
	// width is the number of columns, or 0 if w is not a terminal.
	width int
	// styled is set if w takes escape sequences; colored, if colours are welcome too.
	styled, colored bool
	err             error
}

// New returns a Screen that writes to stdout and stderr.
func New(stdout, stderr io.Writer) *Screen {
	s := new(Screen)
	s.Stdout, s.Stderr = s.stream(stdout), s.stream(stderr)
	return s
}

func (s *Screen) stream(w io.Writer) *Stream {
	stream := &Stream{screen: s, w: w}
	if f, ok := w.(*os.File); ok {
		if width, _, err := term.GetSize(int(f.Fd())); err == nil {
			stream.width = cmp.Or(width, defaultWidth)
			stream.styled = os.Getenv("TERM") != "dumb" && (runtime.GOOS != "windows" || os.Getenv("WT_SESSION") != "")
			stream.colored = stream.styled && os.Getenv("NO_COLOR") == ""
		}
	}
	return stream
}

// IsTerminal reports whether the stream goes to a terminal.
func (s *Stream) IsTerminal() bool { return s.width > 0 }

func (s *Stream) Write(p []byte) (int, error) {
	s.screen.mu.Lock()
	defer s.screen.mu.Unlock()
	return s.write(p)
}

func (s *Stream) write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	if s.IsTerminal() {
		s.screen.clearProgress()
		s.screen.midLine = p[len(p)-1] != '\n'
	}
	n, err := s.w.Write(p)
	if s.err = cmp.Or(s.err, err); errors.Is(err, syscall.EPIPE) && s.screen.Closed != nil {
		s.screen.Closed()
	}
	return n, err
}

// print writes our own text, from the start of a line. [Screen.Err] reports a failure.
func (s *Stream) print(text string) {
	if text == "" {
		return
	}
	s.screen.mu.Lock()
	defer s.screen.mu.Unlock()
	if s.IsTerminal() && s.screen.midLine {
		text = "\n" + text
	}
	_, _ = s.write([]byte(text))
}

// Linef writes a line of text, escaped.
func (s *Stream) Linef(format string, args ...any) {
	s.print(escape.Text(fmt.Sprintf(format, args...)) + "\n")
}

// Err returns the first error in writing to Stdout.
func (s *Screen) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.Stdout.err
}

// Hold keeps all output back while ask has the terminal.
func (s *Screen) Hold(ask func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clearProgress()
	ask()
}

// A style is the parameter of a terminal's SGR sequence.
type style string

const (
	bold   style = "1"
	faint  style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

func (s *Stream) paint(with style, text string) string {
	if !s.colored || text == "" {
		return text
	}
	return "\x1b[" + string(with) + "m" + text + "\x1b[0m"
}
