//go:build unix

package transport

import (
	"context"
	"io"
	"testing"
)

func TestCommandThatEndsByItselfSaysWhy(t *testing.T) {
	c, err := StartCommand(t.Context(), `sh -c 'echo no route >&2; exit 3'`, false, func(string) {})
	if err != nil {
		t.Fatal(err)
	}
	_, _ = io.Copy(io.Discard, c)
	<-c.exited
	if stderr, status := c.Report(); stderr != "no route" || status != 3 {
		t.Errorf("got %q and status %d", stderr, status)
	}
}

func TestCommandThatPassesNoSocketIsStopped(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	c, err := StartCommand(ctx, `sh -c 'echo waiting >&2; exec sleep 600'`, true, func(string) { cancel() })
	if err == nil || c.cmd.ProcessState == nil {
		t.Errorf("got %v, and the command has not ended", err)
	}
}
