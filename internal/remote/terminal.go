package remote

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
)

//go:embed relay.sh
var relayScript string

// newTerminalProcess takes its two sessions in turn with other jobs, which could
// otherwise take up all that the server allows, one each.
func (h *Host) newTerminalProcess(ctx context.Context) (p *Process, redirect string, err error) {
	if err := h.pairing.take(ctx); err != nil {
		return nil, "", err
	}
	defer h.pairing.release()
	if p, err = h.newProcess(ctx); err != nil {
		return nil, "", err
	}
	if redirect, err = p.onTerminal(ctx); err != nil {
		p.close()
	}
	return p, redirect, err
}

// A turn is a mutex whose wait ends with a context.
type turn struct {
	once sync.Once
	held chan struct{}
}

func (t *turn) take(ctx context.Context) error {
	t.once.Do(func() { t.held = make(chan struct{}, 1) })
	select {
	case t.held <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (t *turn) release() { <-t.held }

// onTerminal gives the process's session a terminal, and the process the
// streams of a second session. It returns the commands that connect the two.
func (p *Process) onTerminal(ctx context.Context) (redirect string, err error) {
	defer context.AfterFunc(ctx, func() { _ = p.session.channel.Close() })()
	request := ssh.Marshal(struct {
		Term                      string
		Columns, Rows, Wide, High uint32
		Modes                     string
	}{Term: "dumb", Columns: 80, Rows: 24, Modes: "\x00"})
	if ok, err := p.session.channel.SendRequest("pty-req", true, request); err != nil {
		return "", errors.Join(ErrLost, ctx.Err())
	} else if !ok {
		return "", &SudoError{Reason: SudoNeedsTerminal, Text: "the server grants no terminal"}
	}
	go io.Copy(io.Discard, p.session.channel) //nolint:errcheck // only start-up noise goes there

	wait, cancel := context.WithTimeout(ctx, p.host.Timeout)
	defer cancel()
	relay, err := p.host.Start(wait, Job{Kind: Script, Text: Compact(relayScript), Stdin: true})
	if err != nil && ctx.Err() == nil && wait.Err() != nil {
		return "", &SudoError{Reason: SudoNeedsTerminal, Text: "the server grants no second session"}
	} else if err != nil {
		return "", err
	}
	// Nothing follows the line until the pipes are open, so none is read ahead.
	line, err := bufio.NewReader(relay.Stdout).ReadSlice('\n')
	if err != nil {
		relay.close()
		return "", &SudoError{Reason: SudoNeedsTerminal, Text: "the host has no writable folder for pipes"}
	}
	p.relay, p.streams = relay, relay.streams
	dir := Quote(strings.TrimSuffix(string(line), "\n"))
	return fmt.Sprintf("exec 9<&0 <%[1]s/in >%[1]s/out 2>%[1]s/err; rm -r %[1]s; ", dir), nil
}
