package tunnel

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"strconv"
	"syscall"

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

	var config net.ListenConfig
	listen := func(host string) (net.Listener, error) {
		return config.Listen(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(at.Port)))
	}
	switch {
	case everywhere(at), at.Host == "" && settings.Bool(sshconfig.GatewayPorts):
		socket, err := listen("")
		return []net.Listener{socket}, err
	case at.Host != "" && at.Host != "localhost":
		socket, err := listen(at.Host)
		return []net.Listener{socket}, err
	}
	// Clients take localhost to mean either family, and a machine may lack IPv6.
	v4, err := listen("127.0.0.1")
	if err != nil {
		return nil, err
	}
	at.Port = v4.Addr().(*net.TCPAddr).Port
	if v6, err := listen("::1"); err == nil {
		return []net.Listener{v4, v6}, nil
	}
	return []net.Listener{v4}, nil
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
