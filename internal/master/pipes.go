package master

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// fifo makes a named pipe and holds both its ends, so that opening it never
// blocks and our closing it is what the other side sees as the end.
func fifo(dir, name string) (*os.File, error) {
	path := filepath.Join(dir, name)
	if err := mkfifo(path); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_RDWR, 0)
}

func fifos(dir, from, to string) (in, out *os.File, err error) {
	if in, err = fifo(dir, from); err != nil {
		return nil, nil, err
	}
	if out, err = fifo(dir, to); err != nil {
		return nil, nil, errors.Join(err, in.Close())
	}
	return in, out, nil
}

// serveRoute carries ssh's bytes until route ends, or until stop is called.
func serveRoute(dir string, route io.ReadWriter) (stop func(), err error) {
	up, down, err := fifos(dir, "up", "down")
	if err != nil {
		return nil, err
	}
	stop = func() { _ = errors.Join(down.Close(), up.Close()) }
	opened := make(chan struct{})
	go func() {
		// ssh speaks without waiting, so its first byte shows that the script has
		// both pipes open. Closing one before that would leave the script stuck.
		_, _ = io.CopyN(route, up, 1)
		close(opened)
		_, _ = io.Copy(route, up)
	}()
	go func() {
		_, _ = io.Copy(down, route)
		<-opened
		stop()
	}()
	return stop, nil
}

// servePrompts answers askpass until ctx ends.
func servePrompts(ctx context.Context, dir string, ask func(string) (string, error)) error {
	questions, answers, err := fifos(dir, "question", "answer")
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = errors.Join(questions.Close(), answers.Close()) })
	go func() {
		reader := bufio.NewReader(questions)
		for {
			question, err := reader.ReadString(0)
			if err != nil {
				return
			}
			reply := "-\n"
			if answer, err := ask(strings.TrimSuffix(question, "\x00")); err == nil && !strings.Contains(answer, "\n") {
				reply = "+" + answer + "\n"
			}
			_, _ = answers.WriteString(reply)
		}
	}()
	return nil
}
