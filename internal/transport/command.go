package transport

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sshure/sshure/internal/capped"
)

const (
	// exitPatience is how long a proxy command gets to end by itself, and then
	// again after it has been told to.
	exitPatience = 250 * time.Millisecond
	keptStderr   = 4096
)

// A Command is a connection made by a ProxyCommand.
type Command struct {
	io.ReadWriter
	// ended is set once the command has closed its input or its output.
	ended   atomic.Bool
	closers []io.Closer
	cmd     *exec.Cmd
	exited  chan struct{}
	once    sync.Once
	stderr  tail
}

// StartCommand runs line in the user's shell. With fdpass the command hands
// back a connected socket, and otherwise it carries the bytes itself. Its stderr
// is kept, and also copied to show.
func StartCommand(ctx context.Context, line string, fdpass bool, show func(string)) (*Command, error) {
	c := &Command{cmd: proxyCommand(context.WithoutCancel(ctx), line), exited: make(chan struct{})}
	c.stderr = tail{capped.Tail{Limit: keptStderr}, show}
	c.cmd.Stderr, c.cmd.WaitDelay = &c.stderr, exitPatience
	if fdpass {
		err := c.startPassing(ctx)
		if err != nil && c.cmd.Process != nil {
			c.ended.Store(true)
			_ = c.Close()
		}
		return c, err
	}
	theirIn, ourOut, err := os.Pipe()
	if err != nil {
		return c, err
	}
	defer theirIn.Close()
	ourIn, theirOut, err := os.Pipe()
	if err != nil {
		return c, errors.Join(err, ourOut.Close())
	}
	defer theirOut.Close()
	c.ReadWriter = struct {
		io.Reader
		io.Writer
	}{ourIn, ourOut}
	c.closers = []io.Closer{ourOut, ourIn}
	c.cmd.Stdin, c.cmd.Stdout = theirIn, theirOut
	return c, c.start()
}

func (c *Command) start() error {
	if err := c.cmd.Start(); err != nil {
		close(c.exited)
		return errors.Join(err, c.Close())
	}
	go func() {
		_ = c.cmd.Wait()
		close(c.exited)
	}()
	return nil
}

func (c *Command) Read(p []byte) (int, error)  { return c.note(c.ReadWriter.Read(p)) }
func (c *Command) Write(p []byte) (int, error) { return c.note(c.ReadWriter.Write(p)) }

func (c *Command) note(n int, err error) (int, error) {
	if err != nil {
		c.ended.Store(true)
	}
	return n, err
}

// Close ends the command by a hang-up, and then by force. One that is ending by
// itself first gets time to say why. Others, such as nc, ignore the end of their input.
func (c *Command) Close() error {
	c.once.Do(func() {
		running := c.cmd.Process != nil && !c.ended.Load()
		for _, closer := range c.closers {
			_ = closer.Close()
		}
		signals := []os.Signal{hangUp, os.Kill}
		if running {
			_ = c.cmd.Process.Signal(hangUp)
			signals = signals[1:]
		}
		for _, signal := range signals {
			select {
			case <-c.exited:
				return
			case <-time.After(exitPatience):
				_ = c.cmd.Process.Signal(signal)
			}
		}
		<-c.exited
	})
	return nil
}

// CloseWrite ends the command's input.
func (c *Command) CloseWrite() error {
	if passed, ok := c.ReadWriter.(halfCloser); ok {
		return passed.CloseWrite()
	}
	return c.closers[0].Close()
}

// Report closes the connection, and returns the end of the command's stderr and
// its exit status, which is negative if it had to be stopped.
func (c *Command) Report() (stderr string, status int) {
	if c.cmd.Process == nil {
		return "", -1
	}
	_ = c.Close()
	return strings.TrimSpace(string(c.stderr.Data)), c.cmd.ProcessState.ExitCode()
}

// LocalAddr is a placeholder, since a command has no address.
func (*Command) LocalAddr() net.Addr { return &net.UnixAddr{Name: "proxy", Net: "command"} }

// RemoteAddr is a placeholder too.
func (c *Command) RemoteAddr() net.Addr { return c.LocalAddr() }

// SetDeadline is not supported.
func (*Command) SetDeadline(time.Time) error { return os.ErrNoDeadline }

// SetReadDeadline is not supported.
func (*Command) SetReadDeadline(time.Time) error { return os.ErrNoDeadline }

// SetWriteDeadline is not supported.
func (*Command) SetWriteDeadline(time.Time) error { return os.ErrNoDeadline }

// A tail keeps the end of what is written to it.
type tail struct {
	capped.Tail
	show func(string)
}

func (t *tail) Write(p []byte) (int, error) {
	t.show(string(p))
	return t.Tail.Write(p)
}
