package ssh_test

import (
	"os"
	"os/exec"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/sshure/sshure/sshuretest"
)

// A console is a program on a terminal of its own.
type console struct {
	t       *testing.T
	cmd     *exec.Cmd
	control *os.File
	mu      sync.Mutex
	unread  string
}

func (r *rig) console(program, script string) *console {
	c := &console{t: r.t, cmd: r.Command("sh", "-c", script)}
	c.cmd.Env, c.cmd.SysProcAttr = append(c.cmd.Env, "TERM=vt220", "SSH="+program+" -F "+r.Config), nil
	var err error
	if c.control, err = pty.StartWithSize(c.cmd, &pty.Winsize{Rows: 31, Cols: 97}); err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() {
		if c.mu.Lock(); r.t.Failed() {
			r.t.Logf("%s left on the screen: %q", program, c.unread)
		}
		c.mu.Unlock()
		c.control.Close()
	})
	go func() {
		for buf := make([]byte, 4096); ; {
			n, err := c.control.Read(buf)
			if err != nil {
				return
			}
			c.mu.Lock()
			c.unread += string(buf[:n])
			c.mu.Unlock()
		}
	}()
	return c
}

// expect types keys, and waits for text.
func (c *console) expect(keys, text string) {
	c.t.Helper()
	if _, err := c.control.WriteString(keys); err != nil {
		c.t.Fatal(err)
	}
	sshuretest.Eventually(c.t, text, func() (found bool) {
		c.mu.Lock()
		defer c.mu.Unlock()
		_, after, found := strings.Cut(c.unread, text)
		if found {
			c.unread = after
		}
		return found
	})
}

func (c *console) modes() *term.State {
	state, err := term.GetState(int(c.control.Fd()))
	if err != nil {
		c.t.Fatal(err)
	}
	return state
}

func TestTerminal(t *testing.T) {
	r := newRig(t, sshuretest.Config{})
	for _, program := range r.clients() {
		c := r.console(program, `stty erase ^W; echo ready; read x; $SSH web; echo "status $?"; read x`)
		c.expect("", "ready")
		before := c.modes()
		c.expect("\n", "$ ")
		c.expect("echo $TERM; stty size; stty -a\r", "vt220\r\n31 97")
		c.expect("", "erase = ^W")
		if err := pty.Setsize(c.control, &pty.Winsize{Rows: 40, Cols: 120}); err != nil {
			t.Fatal(err)
		}
		c.expect(`until [ "$(stty size)" = "40 120" ]; do sleep 0.1; done; echo re''sized`+"\r", "resized")
		c.expect("sh -c 'echo wait''ing; exec sleep 600'\r", "waiting")
		c.expect("\x03", "$ ")
		c.expect("echo inter''rupted $?; sed 's/.*/<&>/'\r", "interrupted 130")
		c.expect("~~.\r", "<~.>")
		c.expect("~x a~.\r", "<~x a~.>")
		c.expect("~?", "Supported escape sequences")
		c.expect("~.", "Connection to 127.0.0.1 closed.")
		c.expect("", "status 255")
		if !reflect.DeepEqual(c.modes(), before) {
			t.Errorf("%s left the terminal changed", program)
		}
		c.expect("\n", "")
		if err := c.cmd.Wait(); err != nil {
			t.Error(err)
		}
	}
}

func TestEscapeCharAndSuspend(t *testing.T) {
	r := newRig(t, sshuretest.Config{})
	for _, program := range r.clients() {
		c := r.console(program, `set -m; $SSH -t -e % web "echo up; sed 's/.*/<&>/'; exit 9"; echo stopped; stty -a; fg >/dev/null; echo "status $?"`)
		c.expect("", "up")
		c.expect("~.\r", "<~.>")
		c.expect("%\x1a", "stopped")
		c.expect("", " icanon")
		c.expect("back\n", "<back>")
		c.expect("\x04", "status 9")
		if err := c.cmd.Wait(); err != nil {
			t.Error(err)
		}
	}
}

func TestKeystrokesComeAmongChaff(t *testing.T) {
	r := newRig(t, sshuretest.Config{Lines: []string{"LogLevel DEBUG1"}})
	const chaff = "channel 0 request - reply 0"
	for _, setting := range []string{"-o ObscureKeystrokeTiming=no", ""} {
		c := r.console(r.link, "$SSH -t "+setting+` web "echo up; sed 's/.*/<&>/'"`)
		c.expect("", "up")
		c.expect("secret\r", "<secret>")
		if setting == "" {
			sshuretest.Eventually(t, "sshd gets chaff", func() bool {
				c.expect("more\r", "<more>")
				return strings.Contains(r.host.Log(), chaff)
			})
		}
		c.expect("\x04", "closed")
		if err := c.cmd.Wait(); err != nil || setting != "" && strings.Contains(r.host.Log(), chaff) {
			t.Errorf("%q: %v, or chaff", setting, err)
		}
	}
}

func TestUpdateHostKeysAsk(t *testing.T) {
	added := sshuretest.NewKey(t, sshuretest.ECDSA)
	r := newRig(t, sshuretest.Config{Lines: []string{"HostKey " + added.Path}}, "UpdateHostKeys ask")
	learned := func() bool { return strings.Contains(r.sh("", `cat "$1"`, r.KnownHosts), added.Authorized()) }
	if r.both(`$SSH web true`, ""); learned() || r.handedOver() != "" {
		t.Error("with a command it counts as no")
	}
	c := r.console(r.link, "$SSH web")
	c.expect("", "Accept updated hostkeys?")
	c.expect("yes\n", "$ ")
	c.expect("exit\r", "closed")
	if err := c.cmd.Wait(); err != nil || !learned() || r.handedOver() == "" {
		t.Errorf("the key was not learned through the system's ssh: %v", err)
	}
}

func TestNoTerminalOnTheHost(t *testing.T) {
	r := newRig(t, sshuretest.Config{Lines: []string{"PermitTTY no"}})
	r.both(`$SSH -tt web echo ran 2>&1; echo $?`, "PTY allocation request failed on channel 0\n255\n")
}

func TestPromptsComeBeforeTheSession(t *testing.T) {
	r := newRig(t, sshuretest.Config{Accounts: []sshuretest.Account{{Name: "alice", Password: "sesame"}}})
	for _, program := range r.clients() {
		c := r.console(program, `$SSH -t -o BatchMode=no -o StrictHostKeyChecking=ask -o HostKeyAlias=new -o UserKnownHostsFile=/dev/null web "echo up; sed 's/.*/<&>/;q'"`)
		c.expect("", "(yes/no")
		c.expect("y\n", "Please type")
		c.expect("yes\n", "assword:")
		c.expect("sesame\n", "up")
		c.expect("typed\r", "<typed>")
		if err := c.cmd.Wait(); err != nil {
			t.Error(err)
		}
	}
}
