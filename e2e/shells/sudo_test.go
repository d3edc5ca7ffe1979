package shells

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/sshuretest"
)

const password = `s3 cr'et$\`

// defaults returns a script that adds a Defaults line to sudoers.
func defaults(settings string) string {
	return "echo 'Defaults " + settings + "' >/etc/sudoers.d/zz; chmod 440 /etc/sudoers.d/zz"
}

func asRoot(cmd *sshure.Cmd, input string) *sshure.Cmd {
	if cmd.Sudo = true; input != "" {
		cmd.Stdin = strings.NewReader(input)
	}
	return cmd
}

func (r rig) withPassword(t *testing.T, user, password string) *sshure.Conn {
	t.Helper()
	return connect(t, r.client(t), sshure.Host{Name: "host", User: user, SudoPassword: sshure.Password(password)})
}

func TestSudo(t *testing.T) {
	t.Parallel()
	for _, settings := range []string{"lecture=always", "timestamp_timeout=0,lecture=always", "requiretty,!use_pty", "requiretty,use_pty,timestamp_timeout=0"} {
		t.Run(settings, func(t *testing.T) {
			t.Parallel()
			const programs = "/usr/bin/id, /usr/bin/tee"
			host := newRig(t, sshuretest.Config{Setup: defaults(settings), Accounts: []sshuretest.Account{
				{Name: "root"},
				{Name: "free", Sudo: "ALL=(ALL) NOPASSWD: ALL"},
				{Name: "asked", Sudo: "ALL=(ALL) ALL", Password: password},
				{Name: "narrowfree", Sudo: "ALL=(root) NOPASSWD: " + programs},
				{Name: "narrowasked", Sudo: "ALL=(root) " + programs, Password: password},
				{Name: "mixed", Sudo: "ALL=(ALL) ALL, NOPASSWD: /usr/bin/id", Password: password},
			}})
			data := randomBytes(100_000)
			for _, user := range []string{"root", "free", "asked", "narrowfree", "narrowasked", "mixed"} {
				t.Run(user, func(t *testing.T) {
					ctx, conn := t.Context(), host.withPassword(t, user, password)
					expect(t, asRoot(conn.Command(ctx, "tee"), data), data, "", 0)
					expect(t, asRoot(conn.Line(ctx, "id -u"), ""), "0\n", "", 0)
					script := asRoot(conn.Shell(ctx, "id -u; cat; echo e >&2; exit 5"), data)
					if !strings.HasPrefix(user, "narrow") {
						expect(t, script, "0\n"+data, "e\n", 5)
						expect(t, asRoot(conn.Line(ctx, "exit 6"), ""), "", "", 6)
					} else if err := asRoot(conn.Command(ctx, "cat", "/etc/shadow"), "").Run(); !errors.Is(err, sshure.SudoDenied) {
						t.Errorf("another program gave %v", err)
					}
				})
			}
		})
	}
}

// Each rule is put to sudo itself first, which says whether it needs a password.
func TestSudoRulesThatMixPasswordAndNone(t *testing.T) {
	t.Parallel()
	var accounts []sshuretest.Account
	for i, rule := range []string{
		"ALL, NOPASSWD: /usr/bin/id -g",
		"ALL, NOPASSWD: /usr/bin/idle",
		`ALL, NOPASSWD: /usr/bin/id ""`,
		"NOPASSWD: ALL, PASSWD: /usr/bin/id",
		"NOPASSWD: /usr/bin/id, PASSWD: ALL",
		"ALL, NOPASSWD: /usr/bin/tee, /usr/bin/id -u",
		"ALL, (root) SETENV: NOPASSWD: /usr/bin/i* -*",
		"ALL, NOPASSWD: /usr/bin/",
		"ALL, NOPASSWD: /usr/bin/id ^-[ug]$",
		"ALL, (daemon) NOPASSWD: ALL",
		"ALL, (daemon, bin : root) NOPASSWD: /usr/bin/tee, /usr/bin/id",
		"ALL, (ALL, !root) NOPASSWD: ALL",
		"ALL, (daemon, root) NOPASSWD: /usr/bin/id",
		"ALL, (#0) NOPASSWD: /usr/bin/id",
		"NOPASSWD: ALL, (daemon) PASSWD: ALL",
	} {
		accounts = append(accounts, sshuretest.Account{Name: fmt.Sprint("user", i), Sudo: "ALL=(ALL:ALL) " + rule, Password: password})
	}
	host := newRig(t, sshuretest.Config{Accounts: accounts})
	for _, account := range accounts {
		conn := host.login(t, account.Name)
		free := conn.Command(t.Context(), "sudo", "-n", "id", "-u").Run() == nil
		if err := asRoot(conn.Command(t.Context(), "id", "-u"), "").Run(); free && err != nil || !free && !errors.Is(err, sshure.SudoNeedsPassword) {
			t.Errorf("%s, without a password: %v", account.Sudo, err)
		}
		if out, err := asRoot(host.withPassword(t, account.Name, password).Command(t.Context(), "id", "-u"), "").Output(); string(out) != "0\n" || err != nil {
			t.Errorf("%s: %q, %v", account.Sudo, out, err)
		}
	}
}

func TestSudoRefusals(t *testing.T) {
	t.Parallel()
	host := newRig(t, sshuretest.Config{Accounts: []sshuretest.Account{
		{Name: "asked", Sudo: "ALL=(ALL) ALL", Password: password},
		{Name: "free", Sudo: "ALL=(ALL) NOPASSWD: ALL, !/usr/bin/touch"},
		{Name: "plain", Password: password},
	}})
	refused := func(t *testing.T, conn *sshure.Conn, cause sshure.Cause, says string) {
		t.Helper()
		for _, cmd := range []*sshure.Cmd{conn.Command(t.Context(), "touch", "/ran"), conn.Shell(t.Context(), "touch /ran")} {
			out, err := asRoot(cmd, "input\n").CombinedOutput()
			need, ok := errors.AsType[*sshure.NeedError](err)
			if !ok || need.Cause != cause || !need.Certain || !strings.Contains(need.Message, says) || len(out) > 0 {
				t.Errorf("got %q, %v", out, err)
			}
		}
		host.Run("test ! -e /ran")
	}
	t.Run("no password", func(t *testing.T) {
		refused(t, host.login(t, "asked"), sshure.SudoNeedsPassword, "none was given")
	})
	t.Run("a wrong password is tried once", func(t *testing.T) {
		t.Parallel()
		asked := 0
		wrong := func(context.Context) (string, error) { asked++; return "wrong", nil }
		refused(t, connect(t, host.client(t), sshure.Host{Name: "host", SudoPassword: wrong}), sshure.SudoNeedsPassword, "did not accept")
		if asked != 1 {
			t.Errorf("asked %d times", asked)
		}
	})
	t.Run("a password of two lines", func(t *testing.T) {
		refused(t, host.withPassword(t, "asked", password+"\nmore"), sshure.SudoNeedsPassword, "did not accept")
	})
	t.Run("not in sudoers", func(t *testing.T) {
		refused(t, host.withPassword(t, "plain", password), sshure.SudoDenied, "plain")
	})
	t.Run("one program is forbidden", func(t *testing.T) {
		if err := asRoot(host.login(t, "free").Command(t.Context(), "touch", "/ran"), "").Run(); !errors.Is(err, sshure.SudoDenied) {
			t.Errorf("got %v", err)
		}
	})
	t.Run("no such program", func(t *testing.T) {
		err := asRoot(host.login(t, "free").Command(t.Context(), "no-such-program"), "").Run()
		if exit, ok := errors.AsType[*sshure.ExitError](err); !ok || exit.Code != 127 {
			t.Errorf("got %v", err)
		}
	})
	t.Run("a program that sounds like sudo runs once", func(t *testing.T) {
		const text = "sudo: a password is required\n"
		cmd := host.withPassword(t, "free", password).Command(t.Context(), "sh", "-c", `echo ran >>/log; printf "$0" >&2; exit 1`, text)
		expect(t, asRoot(cmd, ""), "", text, 1)
		if log := host.ReadFile("/log"); log != "ran\n" {
			t.Errorf("the log is %q", log)
		}
	})
	t.Run("the password is in no process", func(t *testing.T) {
		cmd := host.withPassword(t, "asked", password).Shell(t.Context(), "cat - /proc/[0-9]*/cmdline /proc/[0-9]*/environ 2>&1; :")
		if out, err := asRoot(cmd, "").Output(); err != nil || len(out) == 0 || strings.Contains(string(out), password[:5]) {
			t.Errorf("got %q, %v", out, err)
		}
	})
}

func TestSudoMissing(t *testing.T) {
	t.Parallel()
	host := newRig(t, sshuretest.Config{
		Setup:    `while path=$(command -v sudo); do rm "$path"; hash -r; done`,
		Accounts: []sshuretest.Account{{Name: "alice"}, {Name: "root"}, {Name: "toor"}},
	})
	if err := asRoot(host.login(t, "alice").Command(t.Context(), "id"), "").Run(); !errors.Is(err, sshure.SudoMissing) {
		t.Errorf("got %v", err)
	}
	host.Run("sed -i -E 's/^(toor:[^:]*):[0-9]+/\\1:0/' /etc/passwd; chown -R 0 /home/toor")
	for _, user := range []string{"root", "toor"} {
		expect(t, asRoot(host.login(t, user).Command(t.Context(), "id", "-u"), ""), "0\n", "", 0)
	}
}

func TestSudoWithoutItsTerminal(t *testing.T) {
	t.Parallel()
	host := newRig(t, sshuretest.Config{
		Setup: defaults("requiretty"), Lines: []string{"PermitTTY no"},
		Accounts: []sshuretest.Account{{Name: "alice", Sudo: "ALL=(ALL) NOPASSWD: ALL"}},
	})
	err := asRoot(host.login(t, "alice").Command(t.Context(), "id"), "").Run()
	if !errors.Is(err, sshure.SudoDenied) || !strings.Contains(err.Error(), "!requiretty") {
		t.Errorf("got %v", err)
	}
}

func TestNothingNeedsAnExecutableFolder(t *testing.T) {
	t.Parallel()
	host := newRig(t, sshuretest.Config{
		Accounts: []sshuretest.Account{{Name: "alice", Sudo: "ALL=(ALL) NOPASSWD: ALL"}},
		Setup:    defaults("requiretty") + "\nfor dir in /tmp /home; do mount --bind $dir $dir; mount -o remount,bind,noexec $dir; done",
	})
	conn := host.login(t, "alice")
	const try = `file=$(mktemp); chmod +x "$file"; "$file" 2>/dev/null; echo $?; rm "$file"`
	for _, sudo := range []bool{false, true} {
		cmd := conn.Shell(t.Context(), strings.Repeat(": a long script\n", 10_000)+try)
		cmd.Sudo = sudo
		expect(t, cmd, "126\n", "", 0)
	}
}
