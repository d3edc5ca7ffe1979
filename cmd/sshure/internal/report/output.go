package report

import (
	"bytes"
	"cmp"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/sshure/sshure/internal/escape"
)

// maxLine is the length at which a labelled line is broken, to bound memory.
const maxLine = 64 << 10

// Output returns a writer for a command's output that shows it escaped. With a
// host's name it writes whole lines, each led by that name. Close ends the last line.
func (s *Stream) Output(host string) io.WriteCloser {
	o := &output{stream: s}
	if host != "" {
		o.label = s.paint(cyan, escape.Line(host)+":") + " "
	}
	return o
}

type output struct {
	stream  *Stream
	label   string
	pending []byte
	// open is set if the last line written has no end yet.
	open bool
}

func (o *output) Write(p []byte) (int, error) {
	o.pending = append(o.pending, p...)
	ready := bytes.LastIndexByte(o.pending, '\n') + 1
	if o.label == "" || len(o.pending)-ready > maxLine {
		ready = len(bytes.TrimSuffix(o.pending[:wholeRunes(o.pending)], []byte("\r")))
	}
	return len(p), o.flush(ready, o.label != "")
}

func (o *output) Close() error { return o.flush(len(o.pending), true) }

func (o *output) flush(n int, endLine bool) error {
	text := escape.Text(string(o.pending[:n]))
	o.pending = o.pending[:copy(o.pending, o.pending[n:])]
	if text != "" {
		o.open = !strings.HasSuffix(text, "\n")
	}
	if o.open && endLine {
		text, o.open = text+"\n", false
	}
	if text == "" {
		return nil
	}
	if o.label != "" {
		text = o.label + strings.ReplaceAll(text[:len(text)-1], "\n", "\n"+o.label) + "\n"
	}
	_, err := io.WriteString(o.stream, text)
	return err
}

// wholeRunes returns the length of p less a character that is cut short at its end.
func wholeRunes(p []byte) int {
	for i := len(p) - 1; i >= max(0, len(p)-utf8.UTFMax); i-- {
		if utf8.RuneStart(p[i]) {
			if !utf8.FullRune(p[i:]) {
				return i
			}
			break
		}
	}
	return len(p)
}

// Heading names the hosts whose output follows.
func (s *Stream) Heading(hosts []string) {
	title := "--- " + escape.Line(strings.Join(hosts, " "))
	if len(hosts) > 1 {
		title += " (" + count(len(hosts), "host") + ")"
	}
	s.print(s.paint(cyan, wrap(title, 0, cmp.Or(s.width, defaultWidth))) + "\n")
}
