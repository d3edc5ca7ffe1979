package gateway_test

import (
	"bytes"
	"net"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/gateway"
	"github.com/sshure/sshure/sshuretest"
)

// BenchmarkGateway sets a plain client's direct login to sshd beside the same
// client's through the gateway.
func BenchmarkGateway(b *testing.B) {
	home := sshuretest.NewHome(b)
	host := namedHost(b, home, "web")
	g := start(b, home, "web")
	bastion := g.as(gateway.BastionUser)
	for _, route := range []struct {
		name, addr string
		dial       func(network, addr string) (net.Conn, error)
		config     *ssh.ClientConfig
	}{
		{"direct", host.Addr(), net.Dial, host.ClientConfig()},
		{"gateway", g.Addr.String(), net.Dial, g.config("web")},
		{"bastion", "web:22", bastion.Dial, g.config("anyone")},
	} {
		client, err := g.login(route.dial, route.addr, route.config)
		check(b, err)
		b.Run("login and command/"+route.name, func(b *testing.B) {
			for b.Loop() {
				client, err := g.login(route.dial, route.addr, route.config)
				check(b, err)
				_, err = output(client, "true")
				check(b, err)
				client.Close()
			}
		})
		b.Run("command/"+route.name, func(b *testing.B) {
			for b.Loop() {
				_, err := output(client, "true")
				check(b, err)
			}
		})
		b.Run("upload/"+route.name, func(b *testing.B) {
			data := make([]byte, 64<<20)
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				session, err := client.NewSession()
				check(b, err)
				session.Stdin = bytes.NewReader(data)
				check(b, session.Run("cat >/dev/null"))
			}
		})
	}
}
