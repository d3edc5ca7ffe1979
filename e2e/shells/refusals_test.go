package shells

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/sshuretest"
)

func TestAccountsThatRunNothing(t *testing.T) {
	t.Parallel()
	tests := []struct {
		user, shell, forced string
		cause               sshure.Cause
		certain             bool
		says                string
	}{
		{"cloud", "", `echo 'Please login as the user "ubuntu" rather than root.'; exit 142`, sshure.ForcedCommand, true, "-l ubuntu"},
		{"quiet", "", "true", sshure.ForcedCommand, true, "printed nothing"},
		{"parrot", "", `echo "$SSH_ORIGINAL_COMMAND"`, sshure.ForcedCommand, true, "it said"},
		{"colour", "", `printf '\033[2Jhi'`, sshure.ForcedCommand, true, `\x1b[2Jhi`},
		{"flood", "", "yes", sshure.ForcedCommand, false, "y y y"},
		{"files", "", "internal-sftp", sshure.ForcedCommand, true, "sftp connections only"},
		{"service", "/usr/sbin/nologin", "", sshure.LoginDisabled, true, "currently not available"},
		{"nobody2", "/bin/false", "", sshure.LoginDisabled, false, "no shell"},
		{"expired", "", "", sshure.PasswordExpired, true, "passwd expired"},
	}
	config := sshuretest.Config{Setup: "chage -d 0 expired"}
	for _, test := range tests {
		config.Accounts = append(config.Accounts, sshuretest.Account{Name: test.user, Shell: test.shell, Password: "secret"})
		if test.forced != "" {
			config.Lines = append(config.Lines, "Match User "+test.user, "ForceCommand "+test.forced)
		}
	}
	host := newRig(t, config)
	for _, test := range tests {
		t.Run(test.user, func(t *testing.T) {
			conn := host.login(t, test.user)
			for _, cmd := range []*sshure.Cmd{conn.Command(t.Context(), "id"), conn.Line(t.Context(), "id")} {
				out, err := cmd.CombinedOutput()
				refusal, ok := errors.AsType[*sshure.LoginError](err)
				if !ok || len(out) > 0 {
					t.Fatalf("got %q, %v", out, err)
				}
				if text := err.Error(); refusal.Cause != test.cause || refusal.Certain != test.certain || !strings.Contains(text, test.says) || len(text) > 1000 {
					t.Errorf("got %s (certain: %v): %v", refusal.Cause, refusal.Certain, err)
				}
			}
		})
	}
}

func TestNologinFile(t *testing.T) {
	t.Parallel()
	host := newRig(t, sshuretest.Config{
		Daemon: sshuretest.OpenSSH105, Accounts: []sshuretest.Account{{Name: "alice"}}, Setup: "echo back at noon >/etc/nologin",
	})
	err := host.login(t, "alice").Command(t.Context(), "id").Run()
	if !errors.Is(err, sshure.LoginDisabled) || !strings.Contains(err.Error(), "back at noon") {
		t.Errorf("got %v", err)
	}
}

func TestForcedCommandGetsNoInput(t *testing.T) {
	t.Parallel()
	host := newRig(t, sshuretest.Config{Accounts: []sshuretest.Account{{Name: "alice"}}, Lines: []string{"ForceCommand cat >>got"}})
	client := host.client(t)
	conn := connect(t, client, sshure.Host{Name: "host", SudoPassword: sshure.Password("secret")})
	client.LoginTimeout = time.Second
	cmd := conn.Command(t.Context(), "cat")
	cmd.Stdin, cmd.Env, cmd.Sudo = strings.NewReader("secret"), []string{"A=secret"}, true
	if err := cmd.Run(); !errors.Is(err, sshure.ForcedCommand) {
		t.Errorf("got %v", err)
	}
	if got := host.Run("cat /home/alice/got 2>/dev/null || :"); got != "" {
		t.Errorf("the forced command read %q", got)
	}
}

func TestForcedCommandOutlastsTheDeadline(t *testing.T) {
	t.Parallel()
	host := newRig(t, sshuretest.Config{Accounts: []sshuretest.Account{{Name: "alice"}}, Lines: []string{"ForceCommand echo menu; exec sleep 600"}})
	conn := host.login(t, "alice")
	sshuretest.Eventually(t, "the text beats the deadline", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		err := conn.Command(ctx, "id").Run()
		return errors.Is(err, sshure.ForcedCommand) && errors.Is(err, context.DeadlineExceeded) && strings.Contains(err.Error(), "menu")
	})
}
