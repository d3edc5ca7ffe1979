package sshure_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/sshuretest"
)

// odd starts a double for a server that cannot be run here, as "h". It allows one
// session on a connection.
func odd(t *testing.T, config *ssh.ServerConfig, lines ...string) *sshure.Client {
	t.Helper()
	key, listener := newKeys(t, 1)[0], must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	config.AddHostKey(key)
	t.Cleanup(func() { _ = listener.Close() })
	serve := func(conn net.Conn) {
		_, channels, requests, err := ssh.NewServerConn(conn, config)
		if err != nil {
			return
		}
		go ssh.DiscardRequests(requests)
		if first, ok := <-channels; ok {
			_, requests, _ := first.Accept()
			go ssh.DiscardRequests(requests)
		}
		for further := range channels {
			_ = further.Reject(ssh.ResourceShortage, "one is all")
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
	home := sshuretest.NewHome(t)
	home.Add("h", sshuretest.Endpoint{Port: listener.Addr().(*net.TCPAddr).Port, HostKey: key.PublicKey(), User: "alice"}, lines...)
	return clientIn(t, home)
}

// Tailscale's server is one.
func TestServerThatAsksForNothing(t *testing.T) {
	t.Parallel()
	key := newKeys(t, 1)[0]
	client := odd(t, &ssh.ServerConfig{NoClientAuth: true}, "IdentityAgent "+sshuretest.NewAgent(t, key).Socket)
	must(0, must(connected(t, client, hostH).DialAgent(t.Context(), "")).Close())
	if _, err := client.LoginHost(t.Context(), sshure.Host{Name: "h", OnlyKey: key.PublicKey()}); !errors.Is(err, sshure.PublicKeyNotAllowed) {
		t.Errorf("a proof gave %v", err)
	}
}

func TestServerWithOneSessionOnAConnection(t *testing.T) {
	t.Parallel()
	conn := connected(t, odd(t, &ssh.ServerConfig{NoClientAuth: true}), hostH)
	for range 2 {
		channel, requests, err := conn.OpenSession(t.Context())
		must(0, errors.Join(err, channel.Close()))
		ssh.DiscardRequests(requests)
	}
}

func TestOpenSSH74GetsTheSHA2ThatItDoesNotAnnounce(t *testing.T) {
	t.Parallel()
	seen := make(chan string, 1)
	client := odd(t, &ssh.ServerConfig{
		ServerVersion: "SSH-2.0-OpenSSH_7.4", PublicKeyAuthAlgorithms: []string{ssh.KeyAlgoRSA},
		PublicKeyCallback: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) { return nil, nil },
		AuthLogCallback: func(_ ssh.ConnMetadata, method string, err error) {
			if method == "publickey" {
				seen <- fmt.Sprint(err)
			}
		},
	}, "IdentityFile "+sshuretest.NewKey(t, sshuretest.RSA).Path)
	// The double cannot take what it does not announce, but it says what it got.
	if _, err := client.Connect(t.Context(), "h"); len(seen) == 0 || !strings.Contains(<-seen, ssh.KeyAlgoRSASHA512) {
		t.Errorf("the key was not offered with SHA-2: %v", err)
	}
}

func TestPasswordWithAOneTimeCodeIsAskedForAgain(t *testing.T) {
	t.Parallel()
	var used sync.Map
	client := odd(t, &ssh.ServerConfig{PasswordCallback: func(_ ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) {
		if _, again := used.LoadOrStore(string(password), true); again {
			return nil, errors.New("used")
		}
		return nil, nil
	}})
	var asked atomic.Int64
	client.Prompt = func(context.Context, sshure.Prompt) (string, error) { return fmt.Sprint("pin", asked.Add(1)), nil }
	for range 2 {
		if _, err := client.Login(t.Context(), "h"); err != nil {
			t.Fatal(err)
		}
	}
}

func TestKeepAliveSuitsEveryServer(t *testing.T) {
	t.Parallel()
	for _, daemon := range []sshuretest.Daemon{sshuretest.Dropbear, sshuretest.TinySSH} {
		t.Run(daemon.String(), func(t *testing.T) {
			t.Parallel()
			client, _, _ := oneHost(t, sshuretest.Config{Daemon: daemon}, "ServerAliveInterval 1", "ServerAliveCountMax 60")
			if err := connected(t, client, hostH).Command(t.Context(), "sleep", "4").Run(); err != nil {
				t.Error(err)
			}
		})
	}
}
