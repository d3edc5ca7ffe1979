package tunnel

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"strconv"
	"syscall"

	"github.com/sshure/sshure/internal/transport"
	"github.com/sshure/sshure/sshconfig"
)

// bind opens the local sockets for at, as the host's settings would have ssh do.
func bind(ctx context.Context, at sshconfig.Endpoint, settings *sshconfig.Settings) ([]net.Listener, error) {
	if at.Path != "" {
		if isSocket(at.Path) && (settings.Bool(sshconfig.StreamLocalBindUnlink) || abandoned(ctx, at.Path)) {
			_ = os.Remove(at.Path) // If it stays, the bind says so.
		}
		mode := fs.FileMode(0o600)
		if mask, err := strconv.ParseUint(settings.Get(sshconfig.StreamLocalBindMask), 8, 9); err == nil {
			mode = fs.ModePerm &^ fs.FileMode(mask)
		}
		socket, err := listenPrivate(at.Path, mode)
		return []net.Listener{socket}, err
	}

	host := at.Host
	if everywhere(at) || host == "" && settings.Bool(sshconfig.GatewayPorts) {
		host = ""
	} else if host == "" || host == "localhost" {
		return bindLocalhost(ctx, at.Port)
	}
	socket, err := listenTCP(ctx, transport.Network(settings), host, at.Port)
	return []net.Listener{socket}, err
}

// bindLocalhost takes the port in both families or in none. Clients take localhost
// to mean either, so some would give their secrets to whoever holds the other.
func bindLocalhost(ctx context.Context, port int) ([]net.Listener, error) {
	v4, err := listenTCP(ctx, "tcp", "127.0.0.1", port)
	if err != nil {
		return nil, err
	}
	v6, err := listenTCP(ctx, "tcp", "::1", v4.Addr().(*net.TCPAddr).Port)
	if err == nil {
		return []net.Listener{v4, v6}, nil
	}
	probe, noIPv6 := listenTCP(ctx, "tcp", "::1", 0)
	if noIPv6 != nil {
		return []net.Listener{v4}, nil //nolint:nilerr // localhost has one meaning here
	}
	probe.Close()
	defer v4.Close() // Until then the system cannot pick its port again.
	if port == 0 {
		return bindLocalhost(ctx, 0)
	}
	return nil, fmt.Errorf("%w, and localhost could lead there: take another port, or write 127.0.0.1:%d", err, port)
}

func listenTCP(ctx context.Context, network, host string, port int) (net.Listener, error) {
	socket, err := new(net.ListenConfig).Listen(ctx, familyOf(host, network), net.JoinHostPort(host, strconv.Itoa(port)))
	if errors.Is(err, fs.ErrPermission) && port < 1024 {
		err = fmt.Errorf("%w: take a port from 1024 on, since lower ones are root's", err)
	}
	return socket, err
}

// familyOf narrows network to that of an IP address. To package net, 0.0.0.0 on
// "tcp" means every IPv6 address too, and those are often public.
func familyOf(host, network string) string {
	if ip, err := netip.ParseAddr(host); err != nil {
		return network
	} else if ip.Unmap().Is4() {
		return "tcp4"
	}
	return "tcp6"
}

func isSocket(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode()&fs.ModeSocket != 0
}

// abandoned reports whether the socket's listener has died.
func abandoned(ctx context.Context, path string) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if err == nil {
		conn.Close()
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}
