// Package transport opens the byte streams that SSH runs over: TCP, a proxy
// command, or a channel through a jump host.
package transport

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"time"

	"github.com/sshure/sshure/internal/nss"
	"github.com/sshure/sshure/sshconfig"
)

// Network returns the TCP network that AddressFamily allows.
func Network(s *sshconfig.Settings) string {
	switch s.Get(sshconfig.AddressFamily) {
	case "inet":
		return "tcp4"
	case "inet6":
		return "tcp6"
	}
	return "tcp"
}

// TCP connects to the host's addresses in turn, sharing limit between them.
func TCP(ctx context.Context, s *sshconfig.Settings, limit time.Duration) (net.Conn, error) {
	network := Network(s)
	dialer := net.Dialer{Timeout: limit}
	if !s.Bool(sshconfig.TCPKeepAlive) {
		dialer.KeepAlive = -1
	}
	source, err := sourceAddress(s, network)
	if err != nil {
		return nil, err
	}
	dialer.LocalAddr = source

	port := strconv.Itoa(s.Port)
	conn, err := dialer.DialContext(ctx, network, net.JoinHostPort(s.HostName, port))
	var dns *net.DNSError
	if errors.As(err, &dns) {
		for _, address := range nss.Lookup(ctx, s.HostName) {
			if conn, err = dialer.DialContext(ctx, network, net.JoinHostPort(address, port)); err == nil {
				break
			}
		}
	}
	if err != nil {
		return nil, err
	}
	return Tune(conn), nil
}

// sourceAddress returns what BindAddress or BindInterface asks for, or nil.
func sourceAddress(s *sshconfig.Settings, network string) (net.Addr, error) {
	if address := s.Get(sshconfig.BindAddress); address != "" {
		return net.ResolveTCPAddr(network, net.JoinHostPort(address, "0"))
	}
	name := s.Get(sshconfig.BindInterface)
	if name == "" {
		return nil, nil
	}
	device, err := net.InterfaceByName(name)
	if err != nil {
		return nil, fmt.Errorf("BindInterface %s: %w", name, err)
	}
	addresses, err := device.Addrs()
	if err != nil {
		return nil, fmt.Errorf("BindInterface %s: %w", name, err)
	}
	literal, _ := netip.ParseAddr(s.HostName)
	for _, address := range addresses {
		if ip, ok := address.(*net.IPNet); ok && !ip.IP.IsLinkLocalUnicast() && (ip.IP.To4() == nil) == (network == "tcp6" || literal.Is6()) {
			return &net.TCPAddr{IP: ip.IP}, nil
		}
	}
	return nil, fmt.Errorf("BindInterface %s has no address of the host's family", name)
}
