package sshuretest

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

const hostPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Config describes a host. The zero value is Debian's OpenSSH with one account,
// "alice", and a new key that logs in to it.
type Config struct {
	Accounts []Account
	HostKeys []*Key // default: a new Ed25519 key
	UserCA   CA     // if set, its certificates are trusted

	// These apply to an [SSHD] alone.
	Daemon Daemon
	Lines  []string // for sshd_config; they beat the defaults, and may end with Match blocks
	Args   []string // further flags for the daemon
	Setup  string   // a script for Run, before the daemon starts
}

// withDefaults fills in c, and returns what a client needs to know of it.
func (c Config) withDefaults(t testing.TB) (Config, Endpoint) {
	t.Helper()
	if len(c.Accounts) == 0 {
		c.Accounts = []Account{{Name: "alice", Keys: []*Key{NewKey(t, Ed25519)}}}
	}
	if len(c.HostKeys) == 0 {
		c.HostKeys = []*Key{NewKey(t, Ed25519)}
	}
	e := Endpoint{HostKey: c.HostKeys[0].PublicKey(), User: c.Accounts[0].Name}
	if keys := c.Accounts[0].Keys; len(keys) > 0 {
		e.Key = keys[0]
	}
	return c, e
}

// An SSHD is a real SSH server on loopback.
//
// Unless its Daemon is [System], it sees the machine's programs and those in
// [Tools] through a layer that takes all writes, and has its own accounts,
// processes, /etc/ssh, /home, /root and /run. It shares only the network, /dev
// and the temporary folder with the machine.
type SSHD struct {
	Endpoint

	t      testing.TB
	config Config
	init   int    // the first process of its namespaces; 0 for System
	etc    string // the folder of its configuration, as the host sees it
	run    string // likewise for its pid file and log
	stop   func()
}

// NewSSHD starts a host, and waits until it listens.
func NewSSHD(t testing.TB, config Config) *SSHD {
	t.Helper()
	s := &SSHD{t: t}
	s.config, s.Endpoint = config.withDefaults(t)
	s.Port = FreePort(t)
	if config.Daemon == System {
		me, err := user.Current()
		must(t, err)
		s.User, s.etc = me.Username, TempDir(t)
		s.run = s.etc
		writeFile(t, s.etc+"/authorized_keys", s.config.Accounts[0].authorizedKeys(), 0o600)
	} else {
		s.init, s.etc, s.run = isolate(t), "/etc/ssh", "/run"
		s.createAccounts(s.config.Accounts)
	}
	s.configure()
	if config.Setup != "" {
		s.Run(config.Setup)
	}
	t.Cleanup(func() {
		if t.Failed() {
			log := s.Log()
			t.Logf("the log of %s ends:\n%s", s.Addr(), log[max(0, len(log)-2000):])
		}
	})
	s.Start()
	return s
}

// Command prepares a program to run inside the host, as root and without SSH.
// For System it runs on the machine, as the current user.
func (s *SSHD) Command(name string, args ...string) *exec.Cmd {
	if s.init == 0 {
		return exec.Command(name, args...)
	}
	enter := []string{"--target", strconv.Itoa(s.init), "--mount", "--pid", "--uts", "--ipc", "--", name}
	cmd := exec.Command("nsenter", append(enter, args...)...)
	cmd.Env = []string{hostPath, "HOME=/root"}
	return cmd
}

// Run runs a script with sh -e as Command does, with args as $1 and on, and
// returns its output. A script that fails, fails the test.
func (s *SSHD) Run(script string, args ...string) string {
	s.t.Helper()
	result := Run(s.t, s.Command("/bin/sh", append([]string{"-ec", script, "sh"}, args...)...))
	if result.Code != 0 {
		s.t.Fatalf("on the host: %s: %v", script, result)
	}
	return result.Stdout
}

// Path returns a path by which the test reaches a file or socket of the host.
// It follows the host's links now, since the test's kernel would follow an
// absolute one to the machine's own files: for the same reason, do not join
// further names to the result unless they are known not to be links.
func (s *SSHD) Path(name string) string {
	s.t.Helper()
	if s.init == 0 {
		return name
	}
	return s.root() + strings.TrimSuffix(s.Run(`realpath -m -- "$1"`, name), "\n")
}

// ReadFile returns the content of one of the host's files.
func (s *SSHD) ReadFile(name string) string {
	s.t.Helper()
	return s.Run(`cat -- "$1"`, name)
}

// WriteFile writes one of the host's files. A new file, and any folder made for
// it, belongs to root; one that exists keeps its owner.
func (s *SSHD) WriteFile(name, content string, perm os.FileMode) {
	s.t.Helper()
	cmd := s.Command("/bin/sh", "-ec", `mkdir -p "${1%/*}/"; cat >"$1"; chmod "$2" "$1"`, "sh", name, fmt.Sprintf("%o", perm))
	cmd.Stdin = strings.NewReader(content)
	if result := Run(s.t, cmd); result.Code != 0 {
		s.t.Fatalf("writing %s on the host: %v", name, result)
	}
}

// Log returns all that the daemon has logged, for OpenSSH at level VERBOSE. A
// line may appear a moment after the client has seen its effect.
func (s *SSHD) Log() string {
	log, _ := os.ReadFile(s.logFile())
	return string(log)
}

func (s *SSHD) logFile() string { return filepath.Join(s.root(), s.run, "sshd.log") }

func (s *SSHD) root() string {
	if s.init == 0 {
		return ""
	}
	return fmt.Sprintf("/proc/%d/root", s.init)
}
