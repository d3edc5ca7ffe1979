package sshuretest_test

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/sshuretest"
)

func dial(t *testing.T, host sshuretest.Endpoint) *ssh.Client {
	t.Helper()
	client, err := ssh.Dial("tcp", host.Addr(), host.ClientConfig())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return client
}

func TestServerRunsCommandsAndSFTPInTheAccountsHome(t *testing.T) {
	t.Parallel()
	host, home := sshuretest.NewServer(t, sshuretest.Config{}), sshuretest.NewHome(t)
	home.Add("web", host)
	want := sshuretest.Result{Stdout: host.Home("alice") + "\n", Stderr: "oops\n", Code: 3}
	if got := home.SSH("web", "echo ~; echo oops >&2; exit 3"); got != want {
		t.Errorf("got %v\nwant %v", got, want)
	}
	batch := home.WriteFile("batch", "put batch copy\n")
	sent := sshuretest.Run(t, home.Command("sftp", "-F", home.Config, "-b", batch, "web"))
	if got, _ := os.ReadFile(filepath.Join(host.Home("alice"), "copy")); sent.Code != 0 || string(got) != "put batch copy\n" {
		t.Errorf("the copy holds %q after %v", got, sent)
	}
}

func TestServerChecksCredentials(t *testing.T) {
	t.Parallel()
	key, other, ca := sshuretest.NewKey(t, sshuretest.Ed25519), sshuretest.NewKey(t, sshuretest.Ed25519), sshuretest.NewCA(t)
	host := sshuretest.NewServer(t, sshuretest.Config{UserCA: ca, Accounts: []sshuretest.Account{
		{Name: "alice", Keys: []*sshuretest.Key{key}, Password: "right"}, {Name: "bob"},
	}})
	certified := func(ca sshuretest.CA, principal string) ssh.AuthMethod {
		signer, err := ssh.NewCertSigner(ca.IssueUser(t, other, principal).Certificate, other)
		if err != nil {
			t.Fatal(err)
		}
		return ssh.PublicKeys(signer)
	}
	for name, test := range map[string]struct {
		user string
		auth ssh.AuthMethod
		ok   bool
	}{
		"key":               {"alice", ssh.PublicKeys(key), true},
		"password":          {"alice", ssh.Password("right"), true},
		"certificate":       {"bob", certified(ca, "bob"), true},
		"another key":       {"alice", ssh.PublicKeys(other), false},
		"another's key":     {"bob", ssh.PublicKeys(key), false},
		"wrong password":    {"alice", ssh.Password("wrong"), false},
		"no password set":   {"bob", ssh.Password(""), false},
		"another principal": {"alice", certified(ca, "bob"), false},
		"another CA":        {"bob", certified(sshuretest.NewCA(t), "bob"), false},
		"no such account":   {"eve", certified(ca, "eve"), false},
	} {
		config := host.ClientConfig(test.auth)
		config.User = test.user
		client, err := ssh.Dial("tcp", host.Addr(), config)
		if err == nil {
			client.Close()
		}
		if (err == nil) != test.ok {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestServerForwardsBothWays(t *testing.T) {
	t.Parallel()
	client := dial(t, sshuretest.NewServer(t, sshuretest.Config{}).Endpoint)
	for network, addr := range map[string]string{"tcp": "127.0.0.1:0", "unix": filepath.Join(sshuretest.TempDir(t), "socket")} {
		listener, err := client.Listen(network, addr)
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			if conn, err := listener.Accept(); err == nil {
				question, _ := io.ReadAll(conn)
				_, _ = conn.Write(append(question, '!'))
				conn.Close()
			}
		}()
		conn, err := client.Dial(network, listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(conn, network)
		_ = conn.(ssh.Channel).CloseWrite()
		if got, _ := io.ReadAll(conn); string(got) != network+"!" {
			t.Errorf("over %s: %q", network, got)
		}
		if err := listener.Close(); err != nil {
			t.Error(err)
		}
		sshuretest.Eventually(t, "the "+network+" listener to close", func() bool { return !listens(network, listener.Addr().String()) })
	}
}
