// Package rke_test runs the binary against real sshd, Docker and etcd. The
// programs in testdata stand in for the rke-tools image and for rke itself.
package rke_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sshure/sshure/sshuretest"
)

// A node lets in only a certificate, which is in its client's agent.
type node struct {
	*sshuretest.SSHD
	ca   sshuretest.CA
	home *sshuretest.Home
}

func newNode(t *testing.T) node {
	t.Helper()
	n := node{ca: sshuretest.NewCA(t), home: sshuretest.NewHome(t)}
	n.SSHD = sshuretest.NewSSHD(t, sshuretest.Config{UserCA: n.ca, Accounts: []sshuretest.Account{{Name: "rke", Groups: []string{"docker"}}}})
	n.home.Trust(n.KnownHost())
	n.home.Append("Host *", "IdentityFile none")
	n.useCertificate(t, sshuretest.Ed25519)
	return n
}

func (n node) useCertificate(t *testing.T, kind sshuretest.KeyType) {
	t.Helper()
	agent := sshuretest.NewAgent(t)
	agent.AddCertificate(n.ca.IssueUser(t, sshuretest.NewKey(t, kind), "rke"))
	n.home.Setenv("SSH_AUTH_SOCK", agent.Socket)
}

// entry returns a line for the nodes of a cluster.yml.
func entry(name string, port int, more string) string {
	return fmt.Sprintf("- {address: 127.0.0.1, hostname_override: %s, port: %d, user: rke, %s}\n", name, port, more)
}

// build builds a static program from testdata.
func build(t *testing.T, name string) string {
	t.Helper()
	path := filepath.Join(sshuretest.TempDir(t), name)
	cmd := exec.CommandContext(t.Context(), "go", "build", "-o", path, "./testdata/"+name)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if result := sshuretest.Run(t, cmd); result.Code != 0 {
		t.Fatal(result)
	}
	return path
}

func contains(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
}
