// Package tunnel_test drives the tunnel verb.
package tunnel_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/sshure/sshure/internal/dockerhost"
	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

func setUp(t *testing.T, lines ...string) (*sshuretest.Home, *sshuretest.SSHD, *sshuretest.Relay) {
	t.Parallel()
	host, home := sshuretest.NewSSHD(t, sshuretest.Config{}), sshuretest.NewHome(t)
	relay := sshuretest.NewRelay(t, host)
	home.Add("web", relay, lines...)
	return home, host, relay
}

// start returns cmd's first line of output.
func start(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatalf("no line: %v, %v", err, cmd.Wait())
	}
	return line
}

func TestDocker(t *testing.T) {
	t.Parallel()
	keys := []*sshuretest.Key{sshuretest.NewKey(t, sshuretest.Ed25519)}
	host := sshuretest.NewSSHD(t, sshuretest.Config{Accounts: []sshuretest.Account{
		{Name: "alice", Keys: keys, Groups: []string{"docker"}}, {Name: "bob", Keys: keys},
	}})
	home := sshuretest.NewHome(t)
	home.Add("node", host)
	home.Setenv("DOCKER_CONTEXT", "elsewhere")
	refused := func(login, cause string) {
		t.Helper()
		if got := testbin.Run(t, home, "tunnel", login, "--docker", "--", "echo", "ran"); got.Code != 1 || got.Stdout != "" || !strings.Contains(got.Stderr, cause) {
			t.Errorf("want %s: %v", cause, got)
		}
	}
	refused("node", "socket_missing")
	dockerhost.Start(t, host)
	refused("bob@node", "socket_denied")

	cmd := testbin.Command(t, home, "tunnel", "node", "--docker", "--",
		sshuretest.Program(t, "docker"), "run", "--rm", "-i", "--network", "none", dockerhost.Image, "sh", "-c", "tr a-z A-Z; exit 7")
	cmd.Stdin = strings.NewReader("through the tunnel")
	if got := sshuretest.Run(t, cmd); got.Code != 7 || got.Stdout != "THROUGH THE TUNNEL" {
		t.Errorf("got %v", got)
	}
}

func TestForwardsOfTheConfigLastUntilInterrupted(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }))
	defer server.Close()
	home, _, relay := setUp(t, fmt.Sprint("LocalForward ", sshuretest.FreePort(t), " ", server.Listener.Addr()))
	cmd := testbin.Command(t, home, "tunnel", "--json", "web")
	var ready struct{ Forwards []struct{ Listen string } }
	if line := start(t, cmd); json.Unmarshal([]byte(line), &ready) != nil || len(ready.Forwards) != 1 {
		t.Fatalf("got %s", line)
	}
	for range 2 {
		sshuretest.Eventually(t, "an answer", func() bool {
			reply, err := http.Get("http://" + ready.Forwards[0].Listen)
			if err != nil {
				return false
			}
			defer reply.Body.Close()
			body, _ := io.ReadAll(reply.Body)
			return string(body) == "hello"
		})
		relay.Cut()
	}
	_ = cmd.Process.Signal(syscall.SIGINT)
	if err := cmd.Wait(); err != nil {
		t.Error(err)
	}
}

func TestSignalGoesToTheCommandAndTheTunnelStays(t *testing.T) {
	home, _, _ := setUp(t)
	cmd := testbin.Command(t, home, "tunnel", "web", "-D", "./socks", "--",
		"sh", "-c", `trap 'test -S socks && exit 42' TERM; echo ready; while sleep 0.05; do :; done`)
	start(t, cmd)
	_ = cmd.Process.Signal(syscall.SIGTERM)
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 42 {
		t.Error(cmd.ProcessState)
	}
}

func TestCommandEndsWithTheTunnel(t *testing.T) {
	home, host, relay := setUp(t)
	var stderr strings.Builder
	cmd := testbin.Command(t, home, "tunnel", "web", "-D", "./socks", "--", "sh", "-c", "echo ready; exec sleep 600")
	cmd.Stderr = &stderr
	start(t, cmd)
	host.Run("rm /home/alice/.ssh/authorized_keys")
	relay.Cut()
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 1 || !strings.Contains(stderr.String(), "refused") {
		t.Errorf("%v\n%s", cmd.ProcessState, &stderr)
	}
}
