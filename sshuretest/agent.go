package sshuretest

import (
	"net"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/ssh/agent"

	"github.com/sshure/sshure/internal/sha1agent"
)

// An Agent is a running SSH agent, and a client of it.
type Agent struct {
	agent.ExtendedAgent
	Socket string // for SSH_AUTH_SOCK or IdentityAgent

	t testing.TB
}

// NewAgent starts OpenSSH's ssh-agent with the given keys.
func NewAgent(t testing.TB, keys ...*Key) *Agent {
	t.Helper()
	socket := filepath.Join(TempDir(t), "agent")
	Background(t, exec.Command(Program(t, "ssh-agent"), "-D", "-a", socket))
	a := dialAgent(t, socket)
	for _, key := range keys {
		a.AddKey(key)
	}
	return a
}

// NewSHA1Agent starts an empty agent that signs for RSA certificates with SHA-1
// whichever algorithm it is asked for, as some agents in the field do.
func NewSHA1Agent(t testing.TB) *Agent {
	t.Helper()
	return ServeAgent(t, sha1agent.New())
}

// ServeAgent puts an agent of the test's own making on a socket.
func ServeAgent(t testing.TB, impl agent.Agent) *Agent {
	t.Helper()
	socket := filepath.Join(TempDir(t), "agent")
	listener, err := net.Listen("unix", socket)
	must(t, err)
	serve(t, listener, func(conn net.Conn) { _ = agent.ServeAgent(impl, conn) })
	return dialAgent(t, socket)
}

func dialAgent(t testing.TB, socket string) *Agent {
	t.Helper()
	var conn net.Conn
	Eventually(t, "the agent's socket", func() bool {
		var err error
		conn, err = net.Dial("unix", socket)
		return err == nil
	})
	t.Cleanup(func() { conn.Close() })
	return &Agent{ExtendedAgent: agent.NewClient(conn), Socket: socket, t: t}
}

// AddKey loads a key.
func (a *Agent) AddKey(key *Key) {
	a.t.Helper()
	must(a.t, a.Add(agent.AddedKey{PrivateKey: key.Private, Comment: key.Path}))
}

// AddCertificate loads a certificate. Unlike ssh-add it does not also list the
// bare key: call AddKey for that.
func (a *Agent) AddCertificate(cert *Certificate) {
	a.t.Helper()
	must(a.t, a.Add(agent.AddedKey{PrivateKey: cert.Owner.Private, Certificate: cert.Certificate, Comment: cert.KeyId}))
}
