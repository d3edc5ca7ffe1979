package sshure_test

import (
	"errors"
	"testing"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/sshuretest"
)

func TestProofThroughTheSystemSSHTellsCertificatesApart(t *testing.T) {
	t.Parallel()
	key, ca := newKeys(t, 1)[0], sshuretest.NewCA(t)
	good, foreign := ca.IssueUser(t, key, "alice"), sshuretest.NewCA(t).IssueUser(t, key, "alice")
	client, _, _ := oneHost(t, sshuretest.Config{Lines: []string{sntrupOnly}, Accounts: []sshuretest.Account{{Name: "alice"}}, UserCA: ca},
		"IdentityFile "+key.Path, "CertificateFile "+good.Path, "CertificateFile "+foreign.Path)
	if _, err := client.LoginHost(t.Context(), sshure.Host{Name: "h", OnlyKey: foreign.Certificate}); err == nil {
		t.Error("a certificate that the server refuses was proved")
	}
}

func TestPinThroughTheSystemSSHBeatsKnownHostsCommand(t *testing.T) {
	t.Parallel()
	host, home := sshuretest.NewSSHD(t, sshuretest.Config{Lines: []string{sntrupOnly}}), sshuretest.NewHome(t)
	home.Add("h", host, "KnownHostsCommand /bin/cat "+home.KnownHosts)
	_, err := clientIn(t, home).LoginHost(t.Context(), sshure.Host{Name: "h", HostKey: newKeys(t, 1)[0].PublicKey()})
	if !errors.Is(err, sshure.HostKeyChanged) {
		t.Errorf("another pinned key gave %v", err)
	}
}
