// Package shells tests commands against real login shells, sudo and sshd.
package shells

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/sshuretest"
)

// A rig is a host whose accounts all take one key.
type rig struct {
	*sshuretest.SSHD
	home *sshuretest.Home
}

func newRig(t *testing.T, config sshuretest.Config) rig {
	t.Helper()
	key := sshuretest.NewKey(t, sshuretest.Ed25519)
	for i := range config.Accounts {
		config.Accounts[i].Keys = []*sshuretest.Key{key}
	}
	r := rig{sshuretest.NewSSHD(t, config), sshuretest.NewHome(t)}
	r.home.Add("host", r.SSHD)
	return r
}

func (r rig) client(t *testing.T) *sshure.Client {
	client := &sshure.Client{ConfigFile: r.home.Config, CacheDir: r.home.Cache}
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func (r rig) login(t *testing.T, user string) *sshure.Conn {
	t.Helper()
	return connect(t, r.client(t), sshure.Host{Name: "host", User: user})
}

func connect(t *testing.T, client *sshure.Client, host sshure.Host) *sshure.Conn {
	t.Helper()
	conn, err := client.LoginHost(t.Context(), host)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// expect runs cmd and checks both its outputs and its exit status.
func expect(t *testing.T, cmd *sshure.Cmd, stdout, stderr string, code int) {
	t.Helper()
	var out, errOut bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &errOut
	err := cmd.Run()
	got := 0
	if exit, ok := errors.AsType[*sshure.ExitError](err); ok {
		got = exit.Code
	} else if err != nil {
		t.Errorf("%v", err)
		return
	}
	if out.String() != stdout || errOut.String() != stderr || got != code {
		t.Errorf("got  %.200q, %.200q, status %d\nwant %.200q, %.200q, status %d", out.String(), errOut.String(), got, stdout, stderr, code)
	}
}

func randomBytes(n int) string {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
	return string(data)
}

func awkwardWords() []string {
	var every []byte
	for b := 1; b < 256; b++ {
		every = append(every, byte(b))
	}
	return []string{"", " ", `'`, `"`, `\`, `\\'`, "a\nb\n", "!!", "!$", "$HOME", "`id`", "$(id)", "*", "~", "{a,b}", "-n", "%s", `\c`, "é✓", "#", string(every)}
}

// noisy are start-up files that print on both streams, with no final line break.
const noisy = `
noise='/bin/sh -c "printf hello; printf warning >&2"'
for home in /home/*; do
	mkdir -p $home/.config/fish
	for file in .bashrc .zshenv .cshrc .config/fish/config.fish; do echo "$noise" >$home/$file; done
	echo 'printf from-sshrc; printf from-sshrc >&2' >$home/.ssh/rc
	chown -R "${home##*/}" $home
done
mkdir -p /opt/busybox && ln -s "$(command -v busybox)" /opt/busybox/sh
`

func TestEveryLoginShell(t *testing.T) {
	t.Parallel()
	shells := map[string]string{
		"dash": "/bin/dash", "bash": "/bin/bash", "ash": "/opt/busybox/sh", "ksh": "/usr/bin/mksh",
		"zsh": "/usr/bin/zsh", "fish": "/usr/bin/fish", "csh": "/usr/bin/bsd-csh", "tcsh": "/usr/bin/tcsh",
	}
	config := sshuretest.Config{Setup: noisy}
	for name, shell := range shells {
		config.Accounts = append(config.Accounts, sshuretest.Account{Name: name, Shell: shell, Sudo: "ALL=(ALL) NOPASSWD: ALL"})
	}
	host := newRig(t, config)
	for name := range shells {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, conn := t.Context(), host.login(t, name)
			words := awkwardWords()
			want := "<" + strings.Join(words, "><") + ">"
			expect(t, conn.Command(ctx, "printf", append([]string{"<%s>"}, words...)...), want, "", 0)
			expect(t, conn.Command(ctx, "printf", "<%s>", `a'b"\\!! $x`), `<a'b"\\!! $x>`, "", 0)
			expect(t, conn.Command(ctx, "echo", `a\tb`), `a\tb`+"\n", "", 0) // not a shell's builtin

			script := "cat <<'END'\n'\\!\nEND\nprintf '<%s>' \"$@\" >&2\ncat\nexit 3\n"
			for _, size := range []int{0, 10_000, 200_000} {
				for _, sudo := range []bool{false, true} {
					cmd := conn.Shell(ctx, "# "+strings.Repeat("x", size)+"\n"+script, words...)
					cmd.Stdin, cmd.Sudo = strings.NewReader("in\x00put"), sudo
					expect(t, cmd, "'\\!\nin\x00put", want, 3)
				}
			}

			expect(t, conn.Line(ctx, "echo a b | tr a x; exit 4"), "x b\n", "", 4)
			expect(t, conn.Line(ctx, "echo 'one  1'\necho two"), "one  1\ntwo\n", "", 0)
			expect(t, conn.Line(ctx, "echo é"+strings.Repeat(" x", 800)), "é"+strings.Repeat(" x", 800)+"\n", "", 0)
			cmd := conn.Line(ctx, "pwd; printenv A\nid -u")
			cmd.Dir, cmd.Env, cmd.Sudo = "/etc", []string{"A=it's\n!"}, true
			expect(t, cmd, "/etc\nit's\n!\n0\n", "", 0)

			for _, line := range []string{"echo 'unclosed", "echo (", "echo a\necho )("} {
				_, err := host.login(t, name).Line(ctx, line).Output()
				if exit, ok := errors.AsType[*sshure.ExitError](err); !ok || len(exit.Stderr) == 0 {
					t.Errorf("%q gave %v, want the shell's own complaint", line, err)
				}
			}
			err := conn.Command(ctx, "no-such-program").Run()
			if exit, ok := errors.AsType[*sshure.ExitError](err); !ok || exit.Code != 127 {
				t.Errorf("a missing program gave %v", err)
			}
		})
	}
}

func TestEveryServer(t *testing.T) {
	t.Parallel()
	for _, daemon := range []sshuretest.Daemon{sshuretest.OpenSSH87, sshuretest.OpenSSH105, sshuretest.Dropbear, sshuretest.TinySSH} {
		t.Run(daemon.String(), func(t *testing.T) {
			t.Parallel()
			host := newRig(t, sshuretest.Config{Daemon: daemon, Accounts: []sshuretest.Account{{Name: "alice"}}})
			conn := host.login(t, "alice")
			data := randomBytes(3 << 20)
			for _, size := range []int{0, 7000, 9500, 70_000} {
				cmd := conn.Shell(t.Context(), "#"+strings.Repeat("x", size)+"\ncat; echo end >&2; exit 9")
				cmd.Stdin = strings.NewReader(data)
				expect(t, cmd, data, "end\n", 9)
				data = data[:1000]
			}
		})
	}
}

func TestCmd(t *testing.T) {
	t.Parallel()
	host := newRig(t, sshuretest.Config{Accounts: []sshuretest.Account{{Name: "alice"}}})
	ctx, conn := t.Context(), host.login(t, "alice")

	t.Run("signal", func(t *testing.T) {
		err := conn.Shell(ctx, "kill -KILL $$").Run()
		if exit, ok := errors.AsType[*sshure.ExitError](err); !ok || exit.Signal != "KILL" || exit.Code != -1 {
			t.Errorf("got %#v", err)
		}
	})
	t.Run("a missing folder stops the command", func(t *testing.T) {
		cmd := conn.Command(ctx, "echo", "ran")
		cmd.Dir = "-"
		out, err := cmd.Output()
		if exit, ok := errors.AsType[*sshure.ExitError](err); !ok || exit.Code != 126 || len(out) > 0 {
			t.Errorf("got %q, %v", out, err)
		}
	})
	t.Run("Env is on no command line", func(t *testing.T) {
		cmd := conn.Shell(ctx, `echo "$TOKEN"; cat /proc/[0-9]*/cmdline 2>/dev/null; :`)
		cmd.Env = []string{"TOKEN=hunter2"}
		if out, err := cmd.Output(); err != nil || bytes.Count(out, []byte("hunter2")) != 1 {
			t.Errorf("got %q, %v", out, err)
		}
	})
	t.Run("a secret script is on no command line", func(t *testing.T) {
		cmd := conn.Shell(ctx, `echo hunter2 "$1"; cat /proc/[0-9]*/cmdline 2>/dev/null; :`, "swordfish")
		cmd.Secret = true
		if out, err := cmd.Output(); err != nil || bytes.Count(out, []byte("hunter2")) != 1 || bytes.Count(out, []byte("swordfish")) != 1 {
			t.Errorf("got %q, %v", out, err)
		}
	})
	t.Run("bad input", func(t *testing.T) {
		env := conn.Command(ctx, "true")
		env.Env = []string{"A;B=1"}
		for _, cmd := range []*sshure.Cmd{env, conn.Command(ctx, "-x"), conn.Command(ctx, "echo", "a\x00b")} {
			if err := cmd.Start(); err == nil {
				t.Error("it started")
			}
		}
	})
	t.Run("pipes", func(t *testing.T) {
		cmd := conn.Shell(ctx, `while read -r line; do echo "[$line]"; done; seq 1000`)
		in, _ := cmd.StdinPipe()
		out, _ := cmd.StdoutPipe()
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		fmt.Fprintln(in, "ping")
		answer := make([]byte, 7)
		if _, err := io.ReadFull(out, answer); err != nil || string(answer) != "[ping]\n" {
			t.Errorf("got %q, %v", answer, err)
		}
		_ = in.Close()
		if err := cmd.Wait(); err != nil {
			t.Error(err)
		}
		if rest, err := io.ReadAll(out); err != nil || !bytes.HasSuffix(rest, []byte("\n1000\n")) {
			t.Errorf("the unread output is %q, %v", rest, err)
		}
	})
	t.Run("more commands than MaxSessions", func(t *testing.T) {
		results := make(chan error)
		for range 30 {
			go func() { results <- conn.Command(ctx, "sleep", "0.05").Run() }()
		}
		for range 30 {
			if err := <-results; err != nil {
				t.Error(err)
			}
		}
	})
}

func TestEnvironmentFromTheConfig(t *testing.T) {
	t.Setenv("SHELLS_SENT", "sent")
	host := newRig(t, sshuretest.Config{Accounts: []sshuretest.Account{{Name: "alice"}}, Lines: []string{"AcceptEnv SHELLS_*"}})
	conn := connect(t, host.client(t), sshure.Host{Name: "host", Options: []string{"SendEnv SHELLS_*", "SetEnv SHELLS_SET=set"}})
	const line = `echo "$SHELLS_SENT,$SHELLS_SET"`
	expect(t, conn.Line(t.Context(), line), "sent,set\n", "", 0)
	expect(t, conn.Shell(t.Context(), line), ",set\n", "", 0)
}
