package doctor_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

func TestBadUsageTouchesNoHost(t *testing.T) {
	t.Parallel()
	relay, home := sshuretest.NewRelay(t, sshuretest.Endpoint{Port: sshuretest.FreePort(t)}), sshuretest.NewHome(t)
	home.AddUnknown("web", relay)
	for _, args := range [][]string{{}, {"web", "--need", "dokcer"}, {"web", "--need", "valid:soon"}, {"web", "--via", ""}, {"web", "--via", "a;b"}} {
		if result := testbin.Run(t, home, "doctor", args...); result.Code != 2 || result.Stdout != "" || relay.Connections() > 0 {
			t.Errorf("%q: %v", args, result)
		}
	}
}

func TestEveryNeedIsReported(t *testing.T) {
	t.Parallel()
	home := sshuretest.NewHome(t)
	home.Add("web", sshuretest.NewSSHD(t, sshuretest.Config{}))
	args := []string{"web", "--need", "command:sh", "--need", "command:gone", "--need", "write:/etc"}
	type need struct {
		Need, Cause string
		OK          bool
	}
	lines := testbin.Decode[struct {
		Status, Cause, User string
		Needs               []need
	}](t, testbin.Run(t, home, "doctor", append(args, "--json")...))
	if got, want := fmt.Sprint(lines), "[{failed command_missing alice [{command:sh  true} {command:gone command_missing false} {write:/etc path_not_writable false}]}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	text := testbin.Run(t, home, "doctor", args...).Stdout
	if strings.Count(text, "✗") != 2 || !strings.Contains(text, "✓ command:sh") || !strings.Contains(text, "gone is not a program") || !strings.Contains(text, "cannot write to /etc") {
		t.Error(text)
	}
}

func TestAnRKENodeNeedsItsDockerSocket(t *testing.T) {
	t.Parallel()
	server, home := sshuretest.NewSSHD(t, sshuretest.Config{}), sshuretest.NewHome(t)
	home.Trust(server.KnownHost())
	cluster := home.WriteFile("cluster.yml", fmt.Sprintf(
		"nodes:\n- {address: 127.0.0.1, port: %d, user: alice, role: [etcd], ssh_key_path: %s, docker_socket: /run/own.sock}\n", server.Port, server.Key.Path))
	lines := testbin.Decode[testbin.Line](t, testbin.Run(t, home, "doctor", "--json", "--inventory", cluster))
	if len(lines) != 1 || lines[0].Cause != "socket_missing" || !strings.Contains(lines[0].Message, "/run/own.sock") {
		t.Errorf("%+v", lines)
	}
}

func TestViaBeatsTheUserOfTheCommandLine(t *testing.T) {
	t.Parallel()
	home := sshuretest.NewHome(t)
	home.Add("web", sshuretest.NewSSHD(t, sshuretest.Config{}))
	for _, args := range [][]string{{"bob@web"}, {"web", "-l", "bob"}} {
		if result := testbin.Run(t, home, "doctor", append(args, "--via", "alice")...); !strings.Contains(result.Stdout, "no account bob") {
			t.Errorf("%q: %v", args, result)
		}
	}
}
