package sshure_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"golang.org/x/crypto/ssh"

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

func TestProbesThroughTheSystemSSH(t *testing.T) {
	t.Parallel()
	keys := newKeys(t, 3)
	own, other, stranger := keys[0], keys[1], keys[2]
	client, _, _ := oneHost(t, sshuretest.Config{Lines: []string{sntrupOnly}, Accounts: []sshuretest.Account{{Name: "alice", Keys: keys[:2]}}}, "IdentityFile none")
	probes := []ssh.PublicKey{stranger.PublicKey(), other.PublicKey(), own.PublicKey()}
	for _, only := range []ssh.PublicKey{nil, own.PublicKey()} {
		conn, err := client.LoginHost(t.Context(), sshure.Host{Name: "h", Signers: []ssh.Signer{own}, OnlyKey: only, Probe: probes})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, a := range conn.Info().Attempts {
			got = append(got, fmt.Sprintf("%s %s, unsigned: %t", ssh.FingerprintSHA256(a.Key), a.Outcome, a.Detail != ""))
		}
		want := []string{
			stranger.Fingerprint() + " refused, unsigned: false", other.Fingerprint() + " accepted, unsigned: true",
			own.Fingerprint() + " accepted, unsigned: true", own.Fingerprint() + " accepted, unsigned: false",
		}
		if !slices.Equal(got, want) {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	}
}

func TestRevokedKeyLetThroughByTheSystemSSHIsSuspect(t *testing.T) {
	t.Parallel()
	client, host, home := oneHost(t, sshuretest.Config{Lines: []string{sntrupOnly}}, "StrictHostKeyChecking no")
	home.Trust("@revoked " + host.KnownHost())
	if conn, err := client.Login(t.Context(), "h"); err != nil || !conn.Info().Suspect {
		t.Errorf("the host is not suspect: %v", err)
	}
}

func TestALinkLostUnderTheSystemSSHIsNoRefusal(t *testing.T) {
	t.Parallel()
	// The host ends the connection when it is asked about a key.
	host := sshuretest.NewSSHD(t, sshuretest.Config{
		Setup: `printf '#!/bin/sh\nkill $PPID\n' >/etc/ssh/end; chmod 755 /etc/ssh/end`,
		Lines: []string{sntrupOnly, "AuthorizedKeysFile none", "AuthorizedKeysCommand /etc/ssh/end", "AuthorizedKeysCommandUser root"},
	})
	home := sshuretest.NewHome(t)
	home.Add("h", host)
	if _, err := clientIn(t, home).Login(t.Context(), "h"); !errors.Is(err, sshure.ConnectionRefused) {
		t.Error(err)
	}
}
