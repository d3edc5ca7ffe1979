package tunnel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/splice"
	"github.com/sshure/sshure/sshconfig"
)

const (
	socksTimeout = 30 * time.Second
	// acceptPause gives connections time to end when descriptors have run out.
	acceptPause = 100 * time.Millisecond
)

type dialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// A Listener serves one forward.
type Listener struct {
	forward sshconfig.Forward
	dial    dialFunc
	failed  func(error)
	sockets []net.Listener

	stop      context.CancelFunc
	accepting sync.WaitGroup
	carrying  sync.WaitGroup
}

// Listen starts f on conn, and follows the host's GatewayPorts,
// StreamLocalBindMask, StreamLocalBindUnlink and PermitRemoteOpen. ctx covers the
// start alone. failed, unless nil, is told of each connection that could not be
// made. For forwards that outlast a cut, use [Open].
func Listen(ctx context.Context, conn *sshure.Conn, f sshconfig.Forward, failed func(error)) (*Listener, error) {
	return listen(ctx, conn, conn.DialContext, f, failed)
}

func listen(ctx context.Context, conn *sshure.Conn, dialHost dialFunc, f sshconfig.Forward, failed func(error)) (*Listener, error) {
	l := &Listener{forward: f, dial: dialHost, failed: failed}
	settings := conn.Target().Settings
	var err error
	if isRemote(f) {
		l.sockets = make([]net.Listener, 1)
		l.sockets[0], err = conn.Listen(ctx, network(f.Listen), Address(f.Listen))
		l.dial = new(net.Dialer).DialContext
		if isSOCKS(f) {
			l.dial = permitted(settings.List(sshconfig.PermitRemoteOpen), l.dial)
		}
	} else {
		l.sockets, err = bind(ctx, f.Listen, settings)
	}
	if err != nil {
		return nil, err
	}
	if _, port, err := net.SplitHostPort(l.sockets[0].Addr().String()); err == nil && f.Listen.Path == "" {
		l.forward.Listen.Port, _ = strconv.Atoi(port)
	}
	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	for _, socket := range l.sockets {
		l.accepting.Go(func() { l.accept(ctx, socket) })
	}
	return l, nil
}

// permitted limits dial to the HOST:PORT patterns of PermitRemoteOpen.
func permitted(patterns []string, dial dialFunc) dialFunc {
	if len(patterns) == 0 || patterns[0] == "any" {
		return dial
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		host, port, _ := net.SplitHostPort(address)
		if !slices.ContainsFunc(patterns, func(pattern string) bool {
			h, p, err := net.SplitHostPort(pattern)
			return err == nil && (h == "*" || strings.EqualFold(h, host)) && (p == "*" || p == port)
		}) {
			return nil, fmt.Errorf("PermitRemoteOpen does not allow %q", address)
		}
		return dial(ctx, network, address)
	}
}

// Forward returns the forward, with the port that was picked for port 0.
func (l *Listener) Forward() sshconfig.Forward { return l.forward }

// Drain stops listening, and waits until the open connections have ended or the
// listener is closed.
func (l *Listener) Drain() {
	for _, socket := range l.sockets {
		socket.Close()
	}
	l.accepting.Wait()
	l.carrying.Wait()
}

// Close stops listening and ends the open connections.
func (l *Listener) Close() error {
	l.stop()
	l.Drain()
	return nil
}

func (l *Listener) accept(ctx context.Context, socket net.Listener) {
	for {
		client, err := socket.Accept()
		switch {
		case err == nil:
			l.carrying.Go(func() { l.report(ctx, l.carry(ctx, client)) })
		case isRemote(l.forward), errors.Is(err, net.ErrClosed):
			return
		default:
			l.report(ctx, err)
			time.Sleep(acceptPause)
		}
	}
}

func (l *Listener) report(ctx context.Context, err error) {
	if err != nil && l.failed != nil && ctx.Err() == nil {
		l.failed(fmt.Errorf("a connection to %s: %w", Address(l.forward.Listen), err))
	}
}

func (l *Listener) carry(ctx context.Context, client net.Conn) error {
	defer client.Close()
	defer context.AfterFunc(ctx, func() { client.Close() })()

	to, reply := l.forward.Target, func(bool) {}
	if isSOCKS(l.forward) {
		silent := time.AfterFunc(socksTimeout, func() { client.Close() })
		request, err := readSOCKS(client)
		silent.Stop()
		if errors.Is(err, io.EOF) {
			return nil // Somebody checked that the port is open.
		} else if err != nil {
			return err
		}
		to, reply = request.to, request.reply
	}
	server, err := l.dial(ctx, network(to), Address(to))
	reply(err == nil)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	splice.Join(client, server)
	return nil
}
