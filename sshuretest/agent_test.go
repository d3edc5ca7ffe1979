package sshuretest_test

import (
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/sshure/sshure/sshuretest"
)

func TestCertificatesInAgentsLogIn(t *testing.T) {
	t.Parallel()
	ca, key := sshuretest.NewCA(t), sshuretest.NewKey(t, sshuretest.RSA)
	cert := ca.IssueUser(t, key, "alice")
	host := sshuretest.NewSSHD(t, sshuretest.Config{UserCA: ca, Accounts: []sshuretest.Account{{Name: "alice"}}})
	for format, keys := range map[string]*sshuretest.Agent{
		ssh.KeyAlgoRSASHA512: sshuretest.NewAgent(t), ssh.KeyAlgoRSA: sshuretest.NewSHA1Agent(t),
	} {
		keys.AddKey(key)
		keys.AddCertificate(cert)
		signature, err := keys.SignWithFlags(cert.Certificate, []byte("data"), agent.SignatureFlagRsaSha512)
		if err != nil || signature.Format != format {
			t.Errorf("want a signature by %s, got %v, %v", format, signature, err)
		}
		home := sshuretest.NewHome(t)
		home.Add("web", host, "IdentityAgent "+keys.Socket)
		wantOutput(t, home.SSH("web", "echo in"), "in\n")
	}
}
