// Package prompt asks the user questions where ssh would: on the controlling
// terminal, or through the program in SSH_ASKPASS.
package prompt

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"

	"github.com/sshure/sshure/internal/escape"
)

// ErrInterrupted is the result of Ctrl-C at a question.
var ErrInterrupted = errors.New("interrupted")

// An Asker puts questions to the user. Calls to Ask must not overlap.
type Asker struct {
	once     sync.Once
	terminal *terminal
}

// HasTerminal reports whether the process has a controlling terminal.
func (a *Asker) HasTerminal() bool {
	a.once.Do(func() { a.terminal = openTerminal() })
	return a.terminal != nil
}

// Available reports whether there is anybody to ask.
func (a *Asker) Available() bool { return a.askpass() != "" || a.HasTerminal() }

// Ask shows question, escaped, and returns one line of answer. The answer is
// hidden as it is typed unless echo is set.
func (a *Asker) Ask(ctx context.Context, question string, echo bool) (string, error) {
	question = escape.Text(question)
	if program := a.askpass(); program != "" {
		return runAskpass(ctx, program, question)
	}
	if !a.HasTerminal() {
		return "", errors.New("there is no terminal to ask")
	}
	return a.terminal.ask(ctx, question, echo)
}

// askpass returns the program to ask through, or "". The rules are those of
// SSH_ASKPASS_REQUIRE in ssh(1).
func (a *Asker) askpass() string {
	display := os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != ""
	var use bool
	switch strings.ToLower(os.Getenv("SSH_ASKPASS_REQUIRE")) {
	case "force":
		use = true
	case "prefer":
		use = display
	case "never":
	default:
		use = display && !a.HasTerminal()
	}
	if !use {
		return ""
	}
	return cmp.Or(os.Getenv("SSH_ASKPASS"), "ssh-askpass")
}

func runAskpass(ctx context.Context, program, question string) (string, error) {
	cmd := exec.CommandContext(ctx, program, question)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s gave no answer: %w", program, err)
	}
	if end := bytes.IndexAny(out, "\r\n"); end >= 0 {
		out = out[:end]
	}
	return string(out), nil
}
