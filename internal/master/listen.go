package master

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// Listen asks the host to listen, by way of a private socket on this machine.
func (m *Master) Listen(ctx context.Context, network, address string) (net.Listener, error) {
	path := filepath.Join(m.dir, fmt.Sprint("l", m.listeners.Add(1)))
	local, err := new(net.ListenConfig).Listen(ctx, "unix", path)
	if err != nil {
		return nil, err
	}
	l := &listener{Listener: local, master: m, spec: address + ":" + path, addr: &net.UnixAddr{Name: address, Net: network}}
	out, err := m.control(ctx, "forward", l.spec)
	if err != nil {
		return nil, errors.Join(err, local.Close())
	}
	if tcp, err := net.ResolveTCPAddr(network, address); err == nil {
		// ssh prints the port only where the server picked it.
		_, _ = fmt.Sscan(out, &tcp.Port)
		l.addr = tcp
	}
	go func() {
		_ = m.Wait()
		_ = local.Close()
	}()
	return l, nil
}

func (m *Master) control(ctx context.Context, command, spec string) (string, error) {
	args := []string{"-F", "none", "-S", strings.ReplaceAll(m.socket, "%", "%%"), "-O", command, "-R", spec, "master"}
	out, err := exec.CommandContext(ctx, m.program, args...).Output()
	var exit *exec.ExitError
	if errors.As(err, &exit) {
		err = fmt.Errorf("ssh -O %s: %s", command, strings.TrimSpace(string(exit.Stderr)))
	}
	return string(out), err
}

type listener struct {
	net.Listener
	master *Master
	spec   string
	addr   net.Addr
}

func (l *listener) Addr() net.Addr { return l.addr }

func (l *listener) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	_, _ = l.master.control(ctx, "cancel", l.spec)
	return l.Listener.Close()
}
