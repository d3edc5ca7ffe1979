package sshuretest_test

import (
	"os"
	"strings"
	"testing"

	"github.com/sshure/sshure/sshuretest"
)

func wantOutput(t *testing.T, got sshuretest.Result, stdout string) {
	t.Helper()
	if got.Code != 0 || got.Stdout != stdout {
		t.Errorf("want output %q, got %v", stdout, got)
	}
}

func TestEveryDaemonTakesItsKeyAndRestarts(t *testing.T) {
	t.Parallel()
	for daemon, version := range map[sshuretest.Daemon]string{
		sshuretest.OpenSSH: "OpenSSH_", sshuretest.OpenSSH87: "OpenSSH_8.7", sshuretest.OpenSSH105: "OpenSSH_10.5",
		sshuretest.Dropbear: "dropbear", sshuretest.TinySSH: "tinyssh",
	} {
		t.Run(daemon.String(), func(t *testing.T) {
			t.Parallel()
			host, home := sshuretest.NewSSHD(t, sshuretest.Config{Daemon: daemon}), sshuretest.NewHome(t)
			home.Add("web", host)
			host.Stop()
			sshuretest.Eventually(t, "the stopped host to refuse", func() bool { return !listens("tcp", host.Addr()) })
			host.Start()
			got := home.SSH("-v", "web", "id -un")
			wantOutput(t, got, host.User+"\n")
			if !strings.Contains(got.Stderr, "remote software version "+version) || host.Log() == "" {
				t.Errorf("want %s and a log, got %v", version, got)
			}
		})
	}
}

func TestPasswords(t *testing.T) {
	t.Parallel()
	for _, daemon := range []sshuretest.Daemon{sshuretest.OpenSSH, sshuretest.OpenSSH87, sshuretest.OpenSSH105, sshuretest.Dropbear} {
		t.Run(daemon.String(), func(t *testing.T) {
			t.Parallel()
			home := sshuretest.NewHome(t)
			home.Add("web", sshuretest.NewSSHD(t, sshuretest.Config{
				Daemon: daemon, Accounts: []sshuretest.Account{{Name: "root", Password: "it's right"}},
			}), "NumberOfPasswordPrompts 1")
			home.Askpass("it's right")
			wantOutput(t, home.SSH("web", "pwd; ls -A"), "/root\n")
			home.Askpass("wrong")
			if got := home.SSH("web", "true"); got.Code != 255 {
				t.Errorf("a wrong password: %v", got)
			}
		})
	}
}

func TestShellsSudoAndMatch(t *testing.T) {
	t.Parallel()
	keys := []*sshuretest.Key{sshuretest.NewKey(t, sshuretest.ECDSA)}
	home := sshuretest.NewHome(t)
	home.Add("web", sshuretest.NewSSHD(t, sshuretest.Config{
		Lines: []string{"Match User forced", "ForceCommand echo no"},
		Accounts: []sshuretest.Account{
			{Name: "fish", Keys: keys, Shell: "/usr/bin/fish", Sudo: "ALL=(ALL) NOPASSWD: ALL"},
			{Name: "zsh", Keys: keys, Shell: "/usr/bin/zsh", Sudo: "ALL=(ALL) ALL", Password: "secret"},
			{Name: "tcsh", Keys: keys, Shell: "/usr/bin/tcsh", Groups: []string{"docker"}},
			{Name: "forced", Keys: keys},
		},
	}))
	wantOutput(t, home.SSH("fish@web", "echo (sudo -n id -un)"), "root\n")
	wantOutput(t, home.SSH("zsh@web", "print secret | sudo -S id -un"), "root\n")
	wantOutput(t, home.SSH("tcsh@web", "echo $shell:t; id -Gn"), "tcsh\ntcsh docker\n")
	wantOutput(t, home.SSH("forced@web", "true"), "no\n")
}

func TestWritesStayInsideTheHost(t *testing.T) {
	t.Parallel()
	host := sshuretest.NewSSHD(t, sshuretest.Config{Setup: "ln -s /etc /srv/link"})
	for _, name := range []string{"/etc/sshuretest", "/usr/sshuretest", "/var/lib/sshuretest", "/root/sshuretest", "/sshuretest"} {
		host.WriteFile(name, "inside", 0o644)
		if _, err := os.Stat(name); err == nil || host.ReadFile(name) != "inside" {
			t.Errorf("%s is not the host's own", name)
		}
	}
	if got, err := os.ReadFile(host.Path("/srv/link/sshuretest")); string(got) != "inside" {
		t.Errorf("through an absolute link: %q, %v", got, err)
	}
}

func BenchmarkNewSSHD(b *testing.B) {
	for b.Loop() {
		sshuretest.NewSSHD(b, sshuretest.Config{})
	}
}
