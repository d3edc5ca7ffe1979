package prompt

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"strings"

	"golang.org/x/term"
)

const ctrlC = 3

// A terminal is the controlling terminal, whatever stdin and stdout are.
type terminal struct {
	in, out *os.File
	// pending is a read that an abandoned question left behind. A read of a
	// terminal cannot be cancelled everywhere, so the next question inherits it.
	pending chan keystroke
}

type keystroke struct {
	key byte
	err error
}

func openTerminal() *terminal {
	inName, outName := "/dev/tty", "/dev/tty"
	if runtime.GOOS == "windows" {
		inName, outName = "CONIN$", "CONOUT$"
	}
	in, err := os.OpenFile(inName, os.O_RDWR, 0)
	if err != nil {
		return nil
	}
	out, err := os.OpenFile(outName, os.O_RDWR, 0)
	if err != nil {
		in.Close()
		return nil
	}
	return &terminal{in: in, out: out}
}

func (t *terminal) ask(ctx context.Context, question string, echo bool) (string, error) {
	fd := int(t.in.Fd())
	saved, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(fd, saved) }()

	last := strings.LastIndexByte(question, '\n') + 1
	editor := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{keyboard{ctx, t}, t.out}, question[last:])
	if width, height, err := term.GetSize(int(t.out.Fd())); err == nil && width > 0 {
		_ = editor.SetSize(width, height)
	}
	if _, err := io.WriteString(editor, question[:last]); err != nil {
		return "", err
	}
	var answer string
	if echo {
		answer, err = editor.ReadLine()
	} else {
		answer, err = editor.ReadPassword(question[last:])
	}
	if err != nil && !errors.Is(err, term.ErrPasteIndicator) {
		_, _ = t.out.WriteString("\r\n")
		return "", err
	}
	return answer, nil
}

// A keyboard reads one key at a time, so that what is typed ahead stays in the
// terminal for its next reader.
type keyboard struct {
	ctx context.Context
	*terminal
}

func (k keyboard) Read(p []byte) (int, error) {
	if k.pending == nil {
		read := make(chan keystroke, 1)
		k.pending = read
		go func() {
			var key [1]byte
			_, err := io.ReadFull(k.in, key[:])
			read <- keystroke{key[0], err}
		}()
	}
	select {
	case <-k.ctx.Done():
		return 0, context.Cause(k.ctx)
	case stroke := <-k.pending:
		k.pending = nil
		if stroke.err != nil {
			return 0, stroke.err
		}
		if stroke.key == ctrlC {
			return 0, ErrInterrupted
		}
		p[0] = stroke.key
		return 1, nil
	}
}
