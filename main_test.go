package sshure_test

import (
	"os"
	"testing"

	"go.uber.org/goleak"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/keyring"
	"github.com/sshure/sshure/sshuretest"
)

// TestMain keeps zero Clients away from the machine's own agent, keyring and cache.
func TestMain(m *testing.M) {
	dir := must(os.MkdirTemp("", "home"))
	for name, value := range map[string]string{"SSHURE_TEST_TOOLS": sshuretest.Tools(), "SSH_AUTH_SOCK": "", "SSHURE_STATE": dir + "/state", "XDG_CACHE_HOME": dir} {
		must(0, os.Setenv(name, value))
	}
	goleak.VerifyTestMain(m, goleak.Cleanup(func(code int) {
		_ = os.RemoveAll(dir)
		os.Exit(code)
	}))
}

func clientIn(t *testing.T, home *sshuretest.Home) *sshure.Client {
	t.Helper()
	client := &sshure.Client{ConfigFile: home.Config, Keyring: must(keyring.Open(home.State)), CacheDir: home.Cache}
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// oneHost starts an sshd that a new client knows as "h".
func oneHost(t *testing.T, config sshuretest.Config, lines ...string) (*sshure.Client, *sshuretest.SSHD, *sshuretest.Home) {
	t.Helper()
	host, home := sshuretest.NewSSHD(t, config), sshuretest.NewHome(t)
	home.Add("h", host, lines...)
	return clientIn(t, home), host, home
}

func connected(t *testing.T, client *sshure.Client, host sshure.Host) *sshure.Conn {
	t.Helper()
	conn, err := client.ConnectHost(t.Context(), host)
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

func echoes(t *testing.T, conn *sshure.Conn) {
	t.Helper()
	if out, err := conn.Command(t.Context(), "echo", "in").Output(); string(out) != "in\n" || err != nil {
		t.Errorf("echo gave %q, %v", out, err)
	}
}

func newKeys(t *testing.T, n int) (keys []*sshuretest.Key) {
	t.Helper()
	for range n {
		keys = append(keys, sshuretest.NewKey(t, sshuretest.Ed25519))
	}
	return keys
}

var hostH = sshure.Host{Name: "h"}
