package sshuretest

import (
	"net"
	"strconv"
	"testing"

	"golang.org/x/crypto/ssh"
)

// An Endpoint says how to reach a host and log in. Every kind of host embeds
// one; change a copy to describe another login to the same host.
type Endpoint struct {
	Port    int           // on 127.0.0.1
	HostKey ssh.PublicKey // the host's first key
	User    string        // its first account
	Key     *Key          // that account's first key, or nil
}

// A Host is an [SSHD], a [Server], a [Relay] or a bare [Endpoint].
type Host interface{ endpoint() Endpoint }

func (e Endpoint) endpoint() Endpoint { return e }

// Addr returns "127.0.0.1:port".
func (e Endpoint) Addr() string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(e.Port)) }

// KnownHost returns the host's line for a known_hosts file.
func (e Endpoint) KnownHost() string {
	return "[127.0.0.1]:" + strconv.Itoa(e.Port) + " " + string(ssh.MarshalAuthorizedKey(e.HostKey))
}

// ClientConfig returns settings for a plain x/crypto client that checks the
// host's key and logs in with the given methods, or else with e.Key.
func (e Endpoint) ClientConfig(auth ...ssh.AuthMethod) *ssh.ClientConfig {
	if len(auth) == 0 && e.Key != nil {
		auth = []ssh.AuthMethod{ssh.PublicKeys(e.Key)}
	}
	return &ssh.ClientConfig{User: e.User, Auth: auth, HostKeyCallback: ssh.FixedHostKey(e.HostKey)}
}

// listen listens on loopback until the test ends. Port 0 picks one.
func listen(t testing.TB, port int) (net.Listener, int) {
	t.Helper()
	listener, err := net.Listen("tcp", Endpoint{Port: port}.Addr())
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener, listener.Addr().(*net.TCPAddr).Port
}
