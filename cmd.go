package sshure

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/sshure/sshure/internal/capped"
	"github.com/sshure/sshure/internal/remote"
)

// A Cmd is a command on a host, used as an [os/exec.Cmd] is. It runs at most
// once, whatever happens to the connection.
//
// It works under any login shell, and text that start-up files print is left out
// of its output. When its context ends, the command and its children are
// stopped on the host.
type Cmd struct {
	// Stdin is the command's input; nil is an empty one. It is not read until the
	// command has started. If reading fails, the command is stopped rather than
	// left to take the input as complete. Wait does not wait for a Read that is
	// still blocked when the command ends.
	Stdin io.Reader
	// Stdout and Stderr take the command's output; nil discards it. They may be
	// the same writer: writes never overlap.
	Stdout, Stderr io.Writer
	// Env adds NAME=value pairs to the login's environment. They need no
	// AcceptEnv, and appear on no command line.
	Env []string
	// Dir is the working directory. A relative one starts from the home folder.
	// If it cannot be entered, the command exits with status 126.
	Dir string
	// Sudo runs the command as root: through sudo, unless the login is root's.
	Sudo bool
	// Secret sends a script and its arguments on the input stream, at the price of
	// a round trip. They then show neither in the host's list of processes nor in
	// sudo's log. It is for [Conn.Shell].
	Secret bool

	conn   *Conn
	ctx    context.Context
	job    remote.Job
	input  *io.PipeReader // behind StdinPipe
	output *outputPipe    // behind StdoutPipe
	begun  bool
	done   chan struct{} // closed when err is set; nil unless Start succeeded
	err    error
}

// Command returns a Cmd that runs a program. Each argument reaches it as it is,
// whatever bytes it holds. A program that is not found exits with status 127.
//
// With Sudo, and neither Env nor Dir, sudo is given the program itself, so a
// sudoers rule for just that program is enough.
func (c *Conn) Command(ctx context.Context, name string, args ...string) *Cmd {
	return &Cmd{conn: c, ctx: ctx, job: remote.Job{Kind: remote.Program, Text: name, Args: args}}
}

// Shell returns a Cmd that runs a script of any size in /bin/sh, with args as
// $1 and on. The script is not stored on the host, and leaves stdin free. Other
// users of the host may see the script and args, unless [Cmd.Secret] is set.
func (c *Conn) Shell(ctx context.Context, script string, args ...string) *Cmd {
	return &Cmd{conn: c, ctx: ctx, job: remote.Job{Kind: remote.Script, Text: script, Args: args}}
}

// Line returns a Cmd that has the account's login shell read line, as ssh does.
// With Sudo, all of the line runs as root.
func (c *Conn) Line(ctx context.Context, line string) *Cmd {
	return &Cmd{conn: c, ctx: ctx, job: remote.Job{Kind: remote.Line, Text: line}}
}

// Run starts the command and waits for it.
func (c *Cmd) Run() error {
	if err := c.Start(); err != nil {
		return err
	}
	return c.Wait()
}

// Start returns once the command is running on the host.
//
// The error is a [*LoginError] if the account cannot run commands, and a
// [*NeedError] if sudo refuses. It wraps [ErrUnknown] if the link died after the
// command was sent.
func (c *Cmd) Start() error {
	if c.begun {
		return errors.New("sshure: the command was already started")
	}
	c.begun = true
	job := c.job
	job.Env, job.Dir, job.Sudo, job.Secret, job.Stdin = c.Env, c.Dir, c.Sudo, c.Secret, c.Stdin != nil
	var local []string // a script's results should not depend on the caller's locale
	if job.Kind == remote.Line {
		local = os.Environ()
	}
	job.Offer = c.conn.Target().Settings.Environment(local)
	process, err := c.conn.remote().Start(c.ctx, job)
	if err != nil {
		err = c.explain(err)
		c.closePipes(err)
		return err
	}
	c.done = make(chan struct{})
	go func() {
		defer close(c.done)
		c.err = c.attend(process)
		c.closePipes(c.err)
	}()
	return nil
}

// Wait waits until the command has ended and its output is written.
//
// The error is an [*ExitError] if the command failed, and wraps the context's
// error if that stopped it. It wraps [ErrUnknown] if the link died, or if the
// command could not be seen to stop.
func (c *Cmd) Wait() error {
	if c.done == nil {
		return errors.New("sshure: the command was not started")
	}
	if c.output != nil {
		select {
		case <-c.output.arrived:
			c.output.buffer()
		case <-c.done:
		}
	}
	<-c.done
	return c.err
}

// Output runs the command and returns its standard output. If Stderr is nil, an
// [*ExitError] holds the end of its standard error.
func (c *Cmd) Output() ([]byte, error) {
	if c.Stdout != nil {
		return nil, errors.New("sshure: Stdout is already set")
	}
	var out bytes.Buffer
	c.Stdout = &out
	err := c.Run()
	return out.Bytes(), err
}

// CombinedOutput runs the command and returns both its outputs, in the order in
// which they arrived.
func (c *Cmd) CombinedOutput() ([]byte, error) {
	if c.Stdout != nil || c.Stderr != nil {
		return nil, errors.New("sshure: Stdout or Stderr is already set")
	}
	var out bytes.Buffer
	c.Stdout, c.Stderr = &out, &out
	err := c.Run()
	return out.Bytes(), err
}

// StdinPipe returns a pipe to the command's input. Writes block until the
// command has started, and fail once it has ended.
func (c *Cmd) StdinPipe() (io.WriteCloser, error) {
	if c.Stdin != nil || c.begun {
		return nil, errors.New("sshure: StdinPipe after Stdin was set or the command started")
	}
	r, w := io.Pipe()
	c.Stdin, c.input = r, r
	return w, nil
}

// StdoutPipe returns a pipe from the command's output. Read it before calling
// Wait, which alone tells whether the output was complete. Closing the pipe
// while output is still coming stops the command.
func (c *Cmd) StdoutPipe() (io.ReadCloser, error) {
	if c.Stdout != nil || c.begun {
		return nil, errors.New("sshure: StdoutPipe after Stdout was set or the command started")
	}
	c.output = newOutputPipe()
	c.Stdout = c.output.writer
	return c.output, nil
}

func (c *Cmd) closePipes(err error) {
	if c.input != nil {
		_ = c.input.Close()
	}
	if c.output != nil {
		if _, exited := errors.AsType[*ExitError](err); exited {
			err = nil
		}
		_ = c.output.writer.CloseWithError(err)
	}
}

// attend moves a running command's streams until it ends or must be stopped.
func (c *Cmd) attend(process *remote.Process) error {
	ctx, stop := context.WithCancelCause(c.ctx)
	defer stop(nil)
	if c.Stdin != nil {
		go feed(process, c.Stdin, stop)
	}
	var (
		gate    outputGate
		tail    = capped.Tail{Limit: 32 << 10}
		copying sync.WaitGroup
	)
	stderr := c.Stderr
	if stderr == nil {
		stderr = &tail
	}
	copying.Go(func() { gate.copy(c.Stdout, process.Stdout, stop) })
	copying.Go(func() { gate.copy(stderr, process.Stderr, stop) })
	if c.output != nil { // a reader that has gone away must not hold up the end
		defer context.AfterFunc(ctx, func() { _ = c.output.writer.CloseWithError(context.Cause(ctx)) })()
	}

	exit, err := process.Wait(ctx)
	if err != nil && !errors.Is(err, remote.ErrLost) {
		if !process.Stop(ctx) {
			err = fmt.Errorf("%w; %w", err, remote.ErrRunning)
		}
		gate.shut()
		return c.explain(err)
	}
	if c.output != nil {
		close(c.output.arrived)
	}
	copying.Wait()
	switch {
	case err != nil:
		return c.explain(err)
	case gate.failed:
		return context.Cause(ctx)
	case exit.Code != 0:
		return &ExitError{Code: exit.Code, Signal: exit.Signal, Stderr: tail.Data}
	}
	return nil
}
