package run_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

func TestBadInputTouchesNoHost(t *testing.T) {
	t.Parallel()
	home := sshuretest.NewHome(t)
	relay := sshuretest.NewRelay(t, sshuretest.NewServer(t, sshuretest.Config{}))
	home.Add("web", relay)
	home.Append("Host loop", "  ProxyJump loop")
	home.WriteFile("empty", "\n")
	home.WriteFile("list", "web\n")
	home.WriteFile("bad.conf", "Host web\n  Port many\n")
	for args, want := range map[string]string{
		"run web":                                "no command",
		"run -- true":                            "no HOST",
		"run --inventory list -- true":           "no HOST",
		"run --inventory list web db* -- true":   "db*",
		"run web --nonsense -- true":             "--nonsense",
		"run web --parallel 0 -- true":           "--parallel",
		"run web --batch -1 -- true":             "--batch",
		"run web --timeout soon -- true":         "--timeout",
		"run web -p 70000 -- true":               "70000",
		"run web -o Nonsense=1 -- true":          "onsense",
		"run web -F bad.conf -- true":            "bad.conf:2",
		"run web --password-file empty -- true":  "empty:1",
		"run web --script missing":               "missing",
		"run web --script empty":                 "empty",
		"run web loop -- true":                   "loop",
		"run web a;b -- true":                    "a;b",
		"run web uptime":                         "Usage: sshure run HOST... -- CMD",
		"run web --script= -- true":              "--script: it is empty",
		"run web --state= -- true":               "--state: it is empty",
		"guard web --check= -- true":             "--check: it is empty",
		"run web —dry-run -- true":               "typeset dash",
		"push web -- list web:/tmp":              "leave out",
		"run web all -- true":                    "only with --inventory",
		"run web db* -- true":                    "only with --inventory",
		"run -i hosts.ini all -- true":           "-i: stat hosts.ini",
		"version":                                "did you mean --version",
		"help rnu":                               "did you mean run",
		"completion bsh":                         "did you mean bash",
		"rnu web -- true":                        "did you mean run",
		"tunnel web":                             "nothing to forward",
		"tunnel web -L 80":                       "bad forward",
		"tunnel web -D ./s --dry-run":            "--dry-run",
		"tunnel web -D ./s -- no-such-local-cmd": "no-such-local-cmd",
	} {
		words := strings.Fields(args)
		if got := testbin.Run(t, home, words[0], words[1:]...); got.Code != 2 || got.Stdout != "" || !strings.Contains(got.Stderr, want) {
			t.Errorf("%s: want status 2 and %q; got %v", args, want, got)
		}
	}
	if n := relay.Connections(); n != 0 {
		t.Errorf("the host saw %d connections", n)
	}
}

func TestSSHFlagsBeatTheConfig(t *testing.T) {
	home, host := fleet(t, 2, sshuretest.Account{})
	key := home.WriteFile("my key", host.Key.PEM(t, ""))
	got := testbin.Run(t, home, "run", "-l", "u2", "127.0.0.1", "-o", "User=u1", "-p", fmt.Sprint(host.Port), "-i", key, "-J", "web1", "-v", "--", "echo $USER")
	expect(t, got, 0, "u2\n", "[web1] logged in", "through web1", host.Key.Fingerprint())
}

func TestPasswordReachesNoChildAndNoTrace(t *testing.T) {
	t.Parallel()
	const password = "correct horse"
	host := sshuretest.NewSSHD(t, sshuretest.Config{Accounts: []sshuretest.Account{{Name: "alice", Password: password}}})
	home := sshuretest.NewHome(t)
	home.Add("web", host, "SendEnv *")
	home.Append(`Match exec "env >>env"`)
	home.Setenv("SSHURE_PASSWORD", password)
	got := testbin.OK(t, home, "tunnel", "-v", "web", "-D", "./socks", "--", "env")
	seen, err := os.ReadFile(home.Dir + "/env")
	if err != nil || !strings.Contains(got.Stdout, "HOME=") || strings.Contains(string(seen)+got.Stdout+got.Stderr, password) {
		t.Errorf("%v\nMatch exec saw (%v):\n%s", got, err, seen)
	}
}

func TestAskpass(t *testing.T) {
	home, host := fleet(t, 1, sshuretest.Account{})
	home.Add("locked", host, "IdentityFile "+home.WriteFile("locked", host.Key.PEM(t, "secret")))
	home.Askpass("secret")
	expect(t, testbin.Run(t, home, "run", "locked", "--", "echo in"), 0, "in\n")

	home.Setenv("SSH_ASKPASS_REQUIRE", "never")
	expect(t, testbin.Run(t, home, "run", "locked", "--", "echo in"), 1, "", "key_needs_passphrase")
}

func TestDeadBastionIsOneFailure(t *testing.T) {
	home, host := fleet(t, 1, sshuretest.Account{})
	dead := host.Endpoint
	dead.Port = sshuretest.FreePort(t)
	home.Add("bastion", dead)
	home.Add("inner*", host, "ProxyJump bastion")
	got := testbin.Run(t, home, "run", "web1", "inner[1-9]", "--", "echo in")
	expect(t, got, 1, "web1: in\n", "✗ 9 hosts  jump host bastion", "connection_refused", "inner1 inner2", "1 ok, 9 unreachable")
	if strings.Count(got.Stderr, "✗") != 1 {
		t.Errorf("want one failure: %v", got)
	}
}

func TestScriptIsRefusedUnknownKeysEvenWithYes(t *testing.T) {
	t.Parallel()
	home := sshuretest.NewHome(t)
	home.AddUnknown("new", sshuretest.NewServer(t, sshuretest.Config{}))
	expect(t, testbin.Run(t, home, "run", "--yes", "new", "--", "echo in"), 1, "", "host_key_unknown")
	expect(t, testbin.Run(t, home, "run", "--accept-new", "new", "--", "echo in"), 0, "in\n")
}

func TestCompletionAndHelp(t *testing.T) {
	t.Parallel()
	home := sshuretest.NewHome(t)
	home.Append("Host web1 web2 db web*")
	if got := testbin.OK(t, home, "__complete run", "root@w"); !strings.HasPrefix(got.Stdout, "root@web1\nroot@web2\n:") {
		t.Errorf("got %v", got)
	}
	if got := testbin.OK(t, home, "__complete run", "-J", "d"); !strings.HasPrefix(got.Stdout, "db\n:") {
		t.Errorf("got %v", got)
	}
	if got := testbin.OK(t, home, "--version"); !strings.HasPrefix(got.Stdout, "sshure version ") {
		t.Errorf("got %v", got)
	}
}
