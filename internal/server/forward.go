package server

import (
	"context"
	"errors"
	"net"
	"strconv"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/splice"
)

// tcpChannel opens a TCP forward in either direction (RFC 4254, section 7).
type tcpChannel struct {
	Host       string
	Port       uint32
	OriginHost string
	OriginPort uint32
}

// socketChannel opens a unix one (OpenSSH's PROTOCOL, section 2.4).
type socketChannel struct {
	Path     string
	Reserved []byte `ssh:"rest"`
}

func hostPort(host string, port uint32) string {
	return net.JoinHostPort(host, strconv.FormatUint(uint64(port), 10))
}

func (l *login) open(ctx context.Context, channel ssh.NewChannel) {
	var tcp tcpChannel
	var socket socketChannel
	switch kind := channel.ChannelType(); {
	case kind == "session":
		l.backend.Session(ctx, channel)
	case kind == "direct-tcpip" && ssh.Unmarshal(channel.ExtraData(), &tcp) == nil:
		l.dial(ctx, channel, "tcp", hostPort(tcp.Host, tcp.Port))
	case kind == "direct-streamlocal@openssh.com" && ssh.Unmarshal(channel.ExtraData(), &socket) == nil:
		l.dial(ctx, channel, "unix", socket.Path)
	default:
		_ = channel.Reject(ssh.UnknownChannelType, "unsupported channel")
	}
}

func (l *login) dial(ctx context.Context, offer ssh.NewChannel, network, addr string) {
	conn, err := l.backend.DialContext(ctx, network, addr)
	if err != nil {
		Reject(offer, err)
		return
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if channel, requests, err := offer.Accept(); err == nil {
		splice.Channel(channel, requests, conn)
	}
}

// answer handles a global request; all that are served concern remote forwards.
func (l *login) answer(ctx context.Context, request *ssh.Request) {
	var tcp struct {
		Host string
		Port uint32
	}
	var socket struct{ Path string }
	isTCP, isSocket := ssh.Unmarshal(request.Payload, &tcp) == nil, ssh.Unmarshal(request.Payload, &socket) == nil

	var reply []byte
	err := errors.ErrUnsupported
	switch {
	case request.Type == "tcpip-forward" && isTCP:
		reply, err = l.listenTCP(ctx, tcp.Host, tcp.Port)
	case request.Type == "cancel-tcpip-forward" && isTCP:
		err = l.cancel(hostPort(tcp.Host, tcp.Port))
	case request.Type == "streamlocal-forward@openssh.com" && isSocket:
		err = l.listenSocket(ctx, socket.Path)
	case request.Type == "cancel-streamlocal-forward@openssh.com" && isSocket:
		err = l.cancel(socket.Path)
	}
	_ = request.Reply(err == nil, reply)
}

func (l *login) listenTCP(ctx context.Context, host string, port uint32) (reply []byte, err error) {
	listener, err := l.backend.Listen(ctx, "tcp", hostPort(host, port))
	if err != nil {
		return nil, err
	}
	if port == 0 {
		_, port = splitAddr(listener.Addr())
		reply = ssh.Marshal(struct{ Port uint32 }{port})
	}
	l.forward(ctx, hostPort(host, port), listener, "forwarded-tcpip", func(origin net.Addr) []byte {
		originHost, originPort := splitAddr(origin)
		return ssh.Marshal(tcpChannel{host, port, originHost, originPort})
	})
	return reply, nil
}

func (l *login) listenSocket(ctx context.Context, path string) error {
	listener, err := l.backend.Listen(ctx, "unix", path)
	if err != nil {
		return err
	}
	l.forward(ctx, path, listener, "forwarded-streamlocal@openssh.com", func(net.Addr) []byte {
		return ssh.Marshal(struct{ Path, Reserved string }{Path: path})
	})
	return nil
}

// forward hands each of listener's connections to the client.
func (l *login) forward(ctx context.Context, name string, listener net.Listener, kind string, payload func(origin net.Addr) []byte) {
	l.listeners[name] = listener
	l.work.Go(func() {
		Accept(ctx, listener, func(conn net.Conn) {
			if channel, requests, err := l.conn.OpenChannel(kind, payload(conn.RemoteAddr())); err == nil {
				splice.Channel(channel, requests, conn)
			}
		})
	})
}

func (l *login) cancel(name string) error {
	listener, ok := l.listeners[name]
	if !ok {
		return net.ErrClosed
	}
	delete(l.listeners, name)
	return listener.Close()
}

func splitAddr(addr net.Addr) (string, uint32) {
	host, text, _ := net.SplitHostPort(addr.String())
	port, _ := strconv.ParseUint(text, 10, 16)
	return host, uint32(port)
}
