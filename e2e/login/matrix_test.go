// Package login_test holds sshure to its first promise: on each set-up ssh logs in
// first, and then sshure must.
package login_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

type daemons = []sshuretest.Daemon

var (
	debian  = daemons{sshuretest.OpenSSH}
	openSSH = daemons{sshuretest.OpenSSH87, sshuretest.OpenSSH, sshuretest.OpenSSH105}
	// capable are those that take passwords, RSA keys and forwards.
	capable = daemons{sshuretest.OpenSSH87, sshuretest.OpenSSH, sshuretest.OpenSSH105, sshuretest.Dropbear}
	every   = daemons{sshuretest.OpenSSH87, sshuretest.OpenSSH, sshuretest.OpenSSH105, sshuretest.Dropbear, sshuretest.TinySSH}
)

// A setUp gives the name "h" a meaning in the world's home.
type setUp struct {
	name  string
	on    daemons
	build func(w *world)
}

// A world is one client and the hosts that it starts.
type world struct {
	*testing.T
	*sshuretest.Home
	daemon sshuretest.Daemon
	// ssh is the client that logs in first.
	ssh string
	// flags are given to sshure alone.
	flags []string
	// systemSSH is part of the reason that -v must give for using the system's ssh.
	// Where it is empty, sshure must do without.
	systemSSH string
	// between runs after ssh, and after runs last, with sshure's -v output.
	between func()
	after   func(verbose string)
}

func matrix(t *testing.T, setUps []setUp) {
	t.Parallel()
	for _, s := range setUps {
		for _, daemon := range s.on {
			t.Run(s.name+"/"+daemon.String(), func(t *testing.T) {
				t.Parallel()
				w := &world{T: t, Home: sshuretest.NewHome(t), daemon: daemon, ssh: "ssh", between: func() {}, after: func(string) {}}
				s.build(w)
				if got := sshuretest.Run(t, w.Command(w.ssh, "-F", w.Config, "h", "echo in")); got.Stdout != "in\n" {
					t.Fatalf("ssh does not log in, so the set-up is wrong: %v", got)
				}
				w.between()
				got := testbin.Run(t, w.Home, "run", append(w.flags, "-v", "h", "--", "echo in")...)
				if got.Stdout != "in\n" || got.Code != 0 {
					t.Fatalf("ssh logs in and sshure does not: %v", got)
				}
				if used := strings.Contains(got.Stderr, "system's ssh"); used != (w.systemSSH != "") || !strings.Contains(got.Stderr, w.systemSSH) {
					t.Errorf("the reason for the system's ssh should be %q: %v", w.systemSSH, got)
				}
				w.after(got.Stderr)
			})
		}
	}
}

func (w *world) start(config sshuretest.Config) *sshuretest.SSHD {
	config.Daemon = w.daemon
	return sshuretest.NewSSHD(w.T, config)
}

// host starts a host whose one account takes key.
func (w *world) host(key *sshuretest.Key, lines ...string) *sshuretest.SSHD {
	return w.start(sshuretest.Config{Accounts: []sshuretest.Account{{Name: "alice", Keys: []*sshuretest.Key{key}}}, Lines: lines})
}

// hostFor starts a host whose one account takes the key in a .pub file.
func (w *world) hostFor(pub string) *sshuretest.SSHD {
	host := w.start(sshuretest.Config{})
	host.WriteFile("/home/alice/.ssh/authorized_keys", w.read(pub), 0o600)
	return host
}

// certHost starts a host that takes certificates and no plain key.
func (w *world) certHost(lines ...string) (*sshuretest.SSHD, sshuretest.CA) {
	ca := sshuretest.NewCA(w.T)
	return w.start(sshuretest.Config{Accounts: []sshuretest.Account{{Name: "alice"}}, UserCA: ca, Lines: lines}), ca
}

func (w *world) key() *sshuretest.Key { return sshuretest.NewKey(w.T, sshuretest.Ed25519) }

func (w *world) keys(n int) (keys []*sshuretest.Key) {
	for range n {
		keys = append(keys, w.key())
	}
	return keys
}

func (w *world) agent(keys ...*sshuretest.Key) *sshuretest.Agent {
	agent := sshuretest.NewAgent(w.T, keys...)
	w.Home.Setenv("SSH_AUTH_SOCK", agent.Socket)
	return agent
}

func (w *world) path(name string) string { return filepath.Join(w.Dir, name) }

func (w *world) read(path string) string {
	w.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		w.Fatal(err)
	}
	return string(data)
}

func (w *world) run(program string, args ...string) string {
	w.Helper()
	got := sshuretest.Run(w.T, w.Command(program, args...))
	if got.Code != 0 {
		w.Fatalf("%s: %v", program, got)
	}
	return got.Stdout
}

// keygen makes a key with ssh-keygen, and returns its path.
func (w *world) keygen(args ...string) string {
	w.run("ssh-keygen", append([]string{"-q", "-f", w.path("key")}, args...)...)
	return w.path("key")
}

// askpass answers every prompt, and returns a function that counts them.
func (w *world) askpass(answer string) (asked func() int) {
	log := w.WriteFile("asked", "")
	sshuretest.WriteProgram(w.T, w.path("askpass"), fmt.Sprintf("#!/bin/sh\necho >>%s\necho %s\n", log, answer))
	w.Home.Setenv("SSH_ASKPASS", w.path("askpass"))
	w.Home.Setenv("SSH_ASKPASS_REQUIRE", "force")
	w.between = func() { w.WriteFile("asked", "") }
	return func() int { return len(w.read(log)) }
}

// password gives ssh the password through askpass, and sshure through a file.
func (w *world) password(password string) {
	asked := w.askpass(password)
	w.flags = []string{"--password-file", w.WriteFile("password", password+"\n")}
	w.after = func(verbose string) {
		if asked() != 0 || strings.Contains(verbose, password) {
			w.Errorf("the password was asked for %d times, or shown:\n%s", asked(), verbose)
		}
	}
}

const noKey = "IdentityFile none"
