// Package ssh_test checks sshure ssh and sshure config through the binary, with
// OpenSSH's client as the oracle.
package ssh_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

// A rig is a home that knows the host "web". The first ssh on its PATH notes
// each call, so that a test can tell our work from the system's.
type rig struct {
	*sshuretest.Home
	t    *testing.T
	host *sshuretest.SSHD
	link string // sshure under the name ssh
}

func newRig(t *testing.T, config sshuretest.Config, lines ...string) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{Home: sshuretest.NewHome(t), t: t, host: sshuretest.NewSSHD(t, config), link: filepath.Join(t.TempDir(), "ssh")}
	r.Add("web", r.host, lines...)
	spy := t.TempDir()
	sshuretest.WriteProgram(t, filepath.Join(spy, "ssh"), "#!/bin/sh\necho \"$*\" >>\"$HOME/calls\"\nexec \"$REAL_SSH\" \"$@\"\n")
	r.Setenv("REAL_SSH", sshuretest.Program(t, "ssh"))
	r.Setenv("PATH", spy+":"+os.Getenv("PATH"))
	if err := os.Symlink(testbin.Path(t), r.link); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if calls := r.handedOver(); calls != "" {
			t.Errorf("the system's ssh was called:\n%s", calls)
		}
	})
	return r
}

// handedOver returns and forgets the calls of the system's ssh.
func (r *rig) handedOver() string {
	path := filepath.Join(r.Dir, "calls")
	calls, _ := os.ReadFile(path)
	os.Remove(path)
	return string(calls)
}

func (r *rig) ours(args ...string) sshuretest.Result {
	r.t.Helper()
	return testbin.Run(r.t, r.Home, "ssh", args...)
}

// sh runs a script in the home, and fails the test unless it succeeds. $SSH is
// program with the home's configuration.
func (r *rig) sh(program, script string, args ...string) string {
	r.t.Helper()
	cmd := r.Command("bash", append([]string{"-c", script, "script"}, args...)...)
	cmd.Dir, cmd.Env = r.Dir, append(cmd.Env, "SSH="+program+" -F "+r.Config)
	result := sshuretest.Run(r.t, cmd)
	if result.Code != 0 {
		r.t.Fatalf("%s with %s: %v", script, program, result)
	}
	return strings.ReplaceAll(result.Stdout, "\r\n", "\n")
}

// both runs a script with OpenSSH's client and with ours, and wants the same output from each.
func (r *rig) both(script, want string, args ...string) {
	r.t.Helper()
	for _, program := range r.clients() {
		if got := r.sh(program, script, args...); got != want {
			r.t.Errorf("%s with %s:\n got %q\nwant %q", script, program, got, want)
		}
	}
}

func (r *rig) clients() []string { return []string{sshuretest.Program(r.t, "ssh"), r.link} }

// copyBinary puts sshure into dir, since a host cannot see the module's folder.
func copyBinary(t *testing.T, dir string) string {
	binary, err := os.ReadFile(testbin.Path(t))
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(dir, "sshure")
	sshuretest.WriteProgram(t, path, string(binary))
	return path
}
