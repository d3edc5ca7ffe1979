package machine

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Login is a controller's files for one host, which ssh knows as "box".
type Login struct {
	Config string // an ssh_config that includes State's
	State  string // a folder for managed keys
	Key    string // the private key that the host starts out trusting

	t        testing.TB
	patience time.Duration
}

func newLogin(t testing.TB, key, address string, port int, hostKey []byte) Login {
	t.Helper()
	dir := t.TempDir()
	l := Login{Config: dir + "/config", State: dir + "/state", Key: key, t: t, patience: 3 * time.Minute}
	name := address
	if port != 22 {
		name = fmt.Sprintf("[%s]:%d", address, port)
	}
	write(t, dir+"/known_hosts", name+" "+string(hostKey), 0o600)
	write(t, l.Config, fmt.Sprintf(`Include %s/ssh_config
Host box
  HostName %s
  Port %d
Host *
  User root
  IdentityFile %s
  IdentityAgent none
  UserKnownHostsFile %s/known_hosts
  GlobalKnownHostsFile /dev/null
  KexAlgorithms curve25519-sha256
`, l.State, address, port, key, dir), 0o600)
	return l
}

// SSH runs OpenSSH's client with the login's files.
func (l Login) SSH(args ...string) (string, error) {
	options := []string{"-F", l.Config, "-o", "BatchMode=yes", "-o", "ConnectTimeout=10", "-o", "ServerAliveInterval=10"}
	out, err := exec.Command("ssh", append(options, args...)...).CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

// AwaitSSH runs SSH until it succeeds, and returns what it printed.
func (l Login) AwaitSSH(args ...string) (out string) {
	l.t.Helper()
	l.await(fmt.Sprint("ssh ", args), func() (string, error) {
		var err error
		out, err = l.SSH(args...)
		return out, err
	})
	return out
}

func (l Login) await(what string, try func() (string, error)) {
	l.t.Helper()
	for deadline := time.Now().Add(l.patience); ; time.Sleep(250 * time.Millisecond) {
		out, err := try()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			l.t.Fatalf("waiting for %s: %v\n%s", what, err, out)
		}
	}
}

func write(t testing.TB, path, content string, mode os.FileMode) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(content), mode))
}

func run(t testing.TB, script string, args ...string) string {
	t.Helper()
	out, err := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}
