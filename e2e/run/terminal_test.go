//go:build linux

package run_test

import (
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

// A terminal runs the binary at 80 columns.
type terminal struct {
	*os.File
	t      *testing.T
	cmd    *exec.Cmd
	closed chan struct{}
	mu     sync.Mutex
	screen strings.Builder
}

func onTerminal(t *testing.T, home *sshuretest.Home, args ...string) *terminal {
	t.Helper()
	term := &terminal{t: t, cmd: testbin.Command(t, home, "run", args...), closed: make(chan struct{})}
	var err error
	if term.File, err = pty.StartWithSize(term.cmd, &pty.Winsize{Rows: 24, Cols: 80}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		term.Close()
		if t.Failed() {
			t.Logf("the terminal shows %q", term.text())
		}
	})
	go func() {
		defer close(term.closed)
		buf := make([]byte, 4096)
		for {
			n, err := term.Read(buf)
			if err != nil {
				return
			}
			term.mu.Lock()
			term.screen.Write(buf[:n])
			term.mu.Unlock()
		}
	}()
	return term
}

func (term *terminal) text() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.screen.String()
}

// answer waits until question has appeared for the nth time, and types keys.
func (term *terminal) answer(question string, n int, keys string) {
	term.t.Helper()
	sshuretest.Eventually(term.t, question, func() bool { return strings.Count(term.text(), question) >= n })
	_, _ = io.WriteString(term.File, keys)
}

func (term *terminal) wait(code int) string {
	term.t.Helper()
	sshuretest.Eventually(term.t, "the program to end", func() bool {
		select {
		case <-term.closed:
			return true
		default:
			return false
		}
	})
	if _ = term.cmd.Wait(); term.cmd.ProcessState.ExitCode() != code {
		term.t.Errorf("%v, want %d", term.cmd.ProcessState, code)
	}
	return term.text()
}

func TestOneQuestionForAllUnknownKeys(t *testing.T) {
	t.Parallel()
	home := sshuretest.NewHome(t)
	for _, name := range []string{"a", "b", "bastion"} {
		home.AddUnknown(name, sshuretest.NewServer(t, sshuretest.Config{}))
	}
	home.AddUnknown("inner", sshuretest.NewServer(t, sshuretest.Config{}), "ProxyJump bastion")
	home.AddUnknown("strict", sshuretest.NewServer(t, sshuretest.Config{}), "StrictHostKeyChecking yes")

	term := onTerminal(t, home, "--yes", "a", "b", "--", "true")
	term.answer("(yes/no)", 1, "no\r")
	if got := term.wait(1); strings.Count(got, "(yes/no") != 1 || !strings.Contains(got, "2 unreachable") {
		t.Error("after a no, want no further question and no login")
	}

	term = onTerminal(t, home, "a", "b", "inner", "strict", "--", "true")
	term.answer("(yes/no)", 1, "yes\r")
	term.answer("(yes/no)", 2, "yes\r")
	if got := term.wait(1); !strings.Contains(got, "3 ok, 1 unreachable") {
		t.Error("want every host but the strict one")
	}
	if got := home.SSH("inner", "echo in"); got.Stdout != "in\n" {
		t.Errorf("ssh does not know the keys: %v", got)
	}
}

func TestPassphraseIsAskedOnceAndHidden(t *testing.T) {
	home, host := fleet(t, 1, sshuretest.Account{})
	home.Add("locked*", host, "IdentityFile "+home.WriteFile("key", host.Key.PEM(t, "sesame")))
	term := onTerminal(t, home, "locked[1-3]", "--", "true")
	term.answer("passphrase", 1, "sesame\r")
	if got := term.wait(0); strings.Count(got, "passphrase") != 1 || strings.Contains(got, "sesame") {
		t.Error("want one question and no echo")
	}

	term = onTerminal(t, home, "locked[1-3]", "--", "true")
	term.answer("passphrase", 1, "\x03")
	term.wait(1)
	if modes, err := unix.IoctlGetTermios(int(term.Fd()), unix.TCGETS); err != nil || modes.Lflag&unix.ECHO == 0 {
		t.Errorf("Ctrl-C left the terminal without echo (%v)", err)
	}
}

func TestProgressAndColour(t *testing.T) {
	home, host := fleet(t, 2, sshuretest.Account{})
	colour := regexp.MustCompile("\x1b\\[[0-9;]*m")
	term := onTerminal(t, home, "web[1-2]", "--", "test $USER = u1 || until test -e /run/go; do sleep 0.1; done; false")
	term.answer("1/2 hosts", 1, "")
	host.Run("touch /run/go")
	if got := term.wait(1); !colour.MatchString(got) {
		t.Error("want colours")
	}

	home.Setenv("NO_COLOR", "1")
	if got := onTerminal(t, home, "web1", "--", `printf '\033[31mred'; false`).wait(1); colour.MatchString(got) || !strings.Contains(got, `\x1b[31mred`+"\r\n✗") {
		t.Error("want no colours, and the host's spelled out")
	}
}

// The terminal signals its whole process group, a ProxyCommand included.
func TestCtrlCStopsCommandsBehindAProxy(t *testing.T) {
	home, host := fleet(t, 1, sshuretest.Account{})
	home.Add("proxied", host, "ProxyCommand ssh -F "+home.Config+" -W %h:%p web1")
	term := onTerminal(t, home, "proxied", "--", "echo started; sleep 600")
	term.answer("started", 1, "\x03")
	if got := term.wait(1); !strings.Contains(got, "interrupted") || strings.Contains(got, "unknown") {
		t.Error("want the command stopped")
	}
	sshuretest.Eventually(t, "the command to stop", func() bool { return sleepers(host) == "0" })
}
