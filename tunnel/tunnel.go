// Package tunnel forwards TCP ports and unix sockets through a login, in either
// direction, as ssh's -L, -R and -D do.
//
// Describe each [sshconfig.Forward] with its fields, where port 0 picks a free
// port, or in ssh's spelling with [sshconfig.ParseForward]. [Open] logs in, starts
// them, and logs in again whenever the link is cut. [Listen] starts one on a
// connection that you already have.
//
// A listener is on loopback unless its address says otherwise, and a unix socket
// is its owner's alone. A Go program that only needs to reach an address from the
// host needs no listener: it can use [sshure.Conn.DialContext].
package tunnel

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/sshconfig"
)

const (
	firstRetry = 250 * time.Millisecond
	lastRetry  = 5 * time.Second
	// outageWait is how long a new connection waits for the link to come back.
	outageWait = 30 * time.Second
	// closeWait is how long Close waits for a host that does not answer.
	closeWait = 3 * time.Second
)

//go:embed unlink.sh
var unlinkScript string

// Hooks tell of what happens to a [Tunnel]. Any may be nil, and they are called
// from other goroutines.
type Hooks struct {
	// Failed reports a connection that could not be made. The tunnel goes on.
	Failed func(error)
	// Lost reports a cut, and each new reason why the link is not back yet.
	Lost func(error)
	// Restored reports that every forward works again.
	Restored func()
}

// A Tunnel keeps forwards open through one host. Its local listeners stay open
// across a cut, and new connections wait for the link. Those that were open when
// it was cut are closed.
type Tunnel struct {
	client   *sshure.Client
	host     sshure.Host
	hooks    Hooks
	forwards []sshconfig.Forward
	// listeners match forwards. Only the goroutine in keep uses them after Open.
	listeners []*Listener

	stop context.CancelFunc
	done chan struct{}
	err  error

	mu   sync.Mutex
	conn *sshure.Conn
	// replaced is closed when conn changes.
	replaced chan struct{}
}

// Open logs in to host and starts all of forwards, or none. ctx covers the start
// alone: the tunnel lasts until [Tunnel.Close].
func Open(ctx context.Context, client *sshure.Client, host sshure.Host, hooks Hooks, forwards ...sshconfig.Forward) (*Tunnel, error) {
	conn, err := client.ConnectHost(ctx, host)
	if err != nil {
		return nil, err
	}
	t := &Tunnel{
		client: client, host: host, hooks: hooks,
		done: make(chan struct{}), conn: conn, replaced: make(chan struct{}),
	}
	for _, f := range forwards {
		l, err := listen(ctx, conn, t.DialContext, f, hooks.Failed)
		if err != nil {
			t.release(ctx)
			return nil, err
		}
		t.listeners, t.forwards = append(t.listeners, l), append(t.forwards, l.Forward())
	}
	ctx, t.stop = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer close(t.done)
		t.err = t.keep(ctx)
		t.release(ctx)
	}()
	return t, nil
}

// Forwards returns the forwards, with the ports that were picked for port 0.
// Those ports stay the same across a cut.
func (t *Tunnel) Forwards() []sshconfig.Forward { return slices.Clone(t.forwards) }

// Done is closed when the tunnel has ended: by Close, or because the host
// refuses a new login. Trying that again and again would get the address banned.
func (t *Tunnel) Done() <-chan struct{} { return t.done }

// Close ends the tunnel. If it had ended by itself, the error says why.
func (t *Tunnel) Close() error {
	t.stop()
	<-t.done
	return t.err
}

// DialContext connects to address from the host. During a cut it waits for up to
// 30 seconds.
func (t *Tunnel) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	for {
		conn, replaced := t.current()
		stream, err := conn.DialContext(ctx, network, address)
		if err == nil || !conn.Broken() && !errors.Is(err, sshure.ErrUnknown) {
			return stream, err
		}
		select {
		case <-replaced:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-t.done:
			return nil, net.ErrClosed
		case <-time.After(outageWait):
			return nil, fmt.Errorf("the link to %s is down", t.host.Name)
		}
	}
}

func (t *Tunnel) current() (*sshure.Conn, <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.conn, t.replaced
}

// keep restores the link after each cut, until ctx ends or a login is refused.
func (t *Tunnel) keep(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-t.conn.Done():
		}
		var told string
		err := errors.New("the link was cut")
		for pause := firstRetry; err != nil; pause = min(2*pause, lastRetry) {
			if t.hooks.Lost != nil && err.Error() != told {
				told = err.Error()
				t.hooks.Lost(err)
			}
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(pause):
			}
			if err = t.restore(ctx); ctx.Err() != nil {
				return nil
			} else if isRefusal(err) {
				return err
			}
		}
		if t.hooks.Restored != nil {
			t.hooks.Restored()
		}
	}
}

// isRefusal tells a host that turns us away from one that is down or starting.
func isRefusal(err error) bool {
	login, ok := errors.AsType[*sshure.LoginError](err)
	return ok && !login.Cause.Unreached() && login.Cause != sshure.LoginDisabled
}

// restore logs in if need be, and starts the remote forwards that are missing.
// Their ports stay taken until the old sshd process notices the cut.
func (t *Tunnel) restore(ctx context.Context) error {
	if t.conn.Broken() {
		conn, err := t.client.ConnectHost(ctx, t.host)
		if err != nil {
			return err
		}
		for i, l := range t.listeners {
			if l != nil && isRemote(l.forward) {
				l.Close()
				t.listeners[i] = nil
			}
		}
		t.conn.Close()
		t.mu.Lock()
		close(t.replaced)
		t.conn, t.replaced = conn, make(chan struct{})
		t.mu.Unlock()
	}
	var failures []error
	for i, f := range t.forwards {
		if t.listeners[i] == nil {
			t.unlink(ctx, f)
			var err error
			t.listeners[i], err = Listen(ctx, t.conn, f, t.hooks.Failed)
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

// unlink removes a socket that we made on the host. sshd leaves it behind, and
// then cannot bind that path again. A host without a shell keeps it.
func (t *Tunnel) unlink(ctx context.Context, f sshconfig.Forward) {
	if isRemote(f) && f.Listen.Path != "" {
		_ = t.conn.Shell(ctx, unlinkScript, f.Listen.Path).Run()
	}
}

// release closes all that the tunnel holds.
func (t *Tunnel) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeWait)
	defer cancel()
	var closing sync.WaitGroup
	for _, l := range t.listeners {
		if l != nil {
			closing.Go(func() {
				l.Close()
				t.unlink(ctx, l.forward)
			})
		}
	}
	go func() {
		closing.Wait()
		cancel()
	}()
	<-ctx.Done()
	t.conn.Close()
}
