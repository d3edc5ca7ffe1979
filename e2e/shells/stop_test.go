package shells

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/sshuretest"
)

// family has a plain child, one in a session of its own, and one deaf to TERM.
const family = `sleep 600 & setsid sleep 600 & (trap '' TERM; exec sleep 600) & wait`

func (r rig) sleepers() int {
	return strings.Count(r.Run(`cat /proc/[0-9]*/cmdline 2>/dev/null || :`), "sleep\x00600\x00")
}

func TestCancelStopsChildren(t *testing.T) {
	t.Parallel()
	const all = "ALL=(ALL) NOPASSWD: ALL"
	for name, test := range map[string]struct {
		config  sshuretest.Config
		account sshuretest.Account
	}{
		"user":                   {account: sshuretest.Account{Name: "alice"}},
		"fish":                   {account: sshuretest.Account{Name: "alice", Shell: "/usr/bin/fish"}},
		"root, without signals":  {account: sshuretest.Account{Name: "root"}},
		"root, with one session": {sshuretest.Config{Lines: []string{"MaxSessions 1"}}, sshuretest.Account{Name: "root"}},
		"wrapped":                {sshuretest.Config{Lines: []string{`ForceCommand sh -c "$SSH_ORIGINAL_COMMAND"; exit`}}, sshuretest.Account{Name: "alice"}},
		"dropbear":               {sshuretest.Config{Daemon: sshuretest.Dropbear}, sshuretest.Account{Name: "alice"}},
		"sudo":                   {account: sshuretest.Account{Name: "alice", Sudo: all}},
		"sudo with a password":   {account: sshuretest.Account{Name: "alice", Sudo: "ALL=(ALL) ALL", Password: password}},
		"sudo on a terminal":     {sshuretest.Config{Setup: defaults("requiretty")}, sshuretest.Account{Name: "alice", Sudo: all}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test.config.Accounts = []sshuretest.Account{test.account}
			host := newRig(t, test.config)
			conn := connect(t, host.client(t), sshure.Host{Name: "host", SudoPassword: sshure.Password(password)})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			cmd := conn.Line(ctx, `sh -c "`+family+`"`)
			cmd.Sudo = test.account.Sudo != ""
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			sshuretest.Eventually(t, "the children run", func() bool { return host.sleepers() == 3 })
			cancel()
			if err := cmd.Wait(); !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
			sshuretest.Eventually(t, "the children are gone", func() bool { return host.sleepers() == 0 })
			expect(t, conn.Command(t.Context(), "echo", "on"), "on\n", "", 0)
		})
	}
}

func TestBrokenInputIsNotAnEnd(t *testing.T) {
	t.Parallel()
	host := newRig(t, sshuretest.Config{Accounts: []sshuretest.Account{{Name: "alice"}}})
	broken := errors.New("the disk failed")
	cmd := host.login(t, "alice").Shell(t.Context(), "cat >part && mv part whole")
	cmd.Stdin = io.MultiReader(strings.NewReader("half"), iotest.ErrReader(broken))
	if err := cmd.Run(); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
	host.Run("test ! -e /home/alice/whole")
}

func TestDeadLink(t *testing.T) {
	t.Parallel()
	host := newRig(t, sshuretest.Config{Accounts: []sshuretest.Account{{Name: "alice"}}})
	through := func(t *testing.T, name string) (*sshuretest.Relay, *sshure.Conn) {
		relay := sshuretest.NewRelay(t, host.SSHD)
		host.home.Add(name, relay)
		return relay, connect(t, host.client(t), sshure.Host{Name: name})
	}
	t.Run("cut", func(t *testing.T) {
		relay, conn := through(t, "cut")
		cmd := conn.Shell(t.Context(), "echo ran >>log; exec sleep 600")
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		sshuretest.Eventually(t, "the command runs", func() bool { return host.sleepers() == 1 })
		relay.Cut()
		if err := cmd.Wait(); sshure.StatusOf(err) != sshure.StatusUnknown {
			t.Errorf("got %v", err)
		}
		if log := host.ReadFile("/home/alice/log"); log != "ran\n" {
			t.Errorf("the log is %q", log)
		}
	})
	t.Run("cut between the status and the last output", func(t *testing.T) {
		relay, conn := through(t, "late")
		cmd := conn.Shell(t.Context(), "(while kill -0 $$; do sleep 0.01; done; sleep 0.1; exec yes) 2>/dev/null &")
		relay.CutAfter(1 << 20)
		if err := cmd.Run(); !errors.Is(err, sshure.ErrUnknown) {
			t.Errorf("got %v", err)
		}
	})
	t.Run("cancelled on a silent link", func(t *testing.T) {
		relay, conn := through(t, "silent")
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		cmd := conn.Command(ctx, "sleep", "60")
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		relay.Stall()
		cancel()
		if err := cmd.Wait(); !errors.Is(err, sshure.ErrUnknown) || !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
}
