package machine

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/sshure/sshure/sshuretest"
)

// Login is a controller's home, whose ssh_config includes the state's and knows
// one host as "box".
type Login struct {
	*sshuretest.Home
	Key string // the private key that the host starts out trusting

	t        testing.TB
	patience time.Duration
}

func newLogin(t testing.TB, key, address string, port int, hostKey string) Login {
	t.Helper()
	home := sshuretest.NewHome(t)
	home.Trust(knownhosts.Normalize(net.JoinHostPort(address, fmt.Sprint(port))) + " " + hostKey)
	home.Prepend("Include " + home.State + "/ssh_config")
	home.Append("Host box", "HostName "+address, fmt.Sprint("Port ", port), "User root", "IdentityFile "+key, "KexAlgorithms curve25519-sha256")
	return Login{Home: home, Key: key, t: t, patience: 3 * time.Minute}
}

// SSH runs OpenSSH's client, and returns all that it printed.
func (l Login) SSH(args ...string) (string, error) {
	options := []string{"-F", l.Config, "-o", "BatchMode=yes", "-o", "ConnectTimeout=5", "-o", "ServerAliveInterval=5"}
	out, err := l.Command("ssh", append(options, args...)...).CombinedOutput()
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
	deadline := time.Now().Add(l.patience)
	// Failing before the test binary times out shows what was waited for.
	if t, ok := l.t.(*testing.T); ok {
		if end, ok := t.Deadline(); ok && end.Add(-5*time.Second).Before(deadline) {
			deadline = end.Add(-5 * time.Second)
		}
	}
	for ; ; time.Sleep(250 * time.Millisecond) {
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
