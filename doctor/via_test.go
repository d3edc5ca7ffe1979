package doctor_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/doctor"
	"github.com/sshure/sshure/sshuretest"
)

func TestSeveralFilesOfRevokedKeys(t *testing.T) {
	t.Parallel()
	key := sshuretest.NewKey(t, sshuretest.Ed25519)
	keys := []*sshuretest.Key{key}
	server := sshuretest.NewSSHD(t, sshuretest.Config{
		Daemon: sshuretest.OpenSSH105, Accounts: []sshuretest.Account{{Name: "alice", Keys: keys}, {Name: "root", Keys: keys}},
		Lines: []string{"PerSourcePenalties no", "Match User alice", "RevokedKeys /etc/ssh/first /etc/ssh/second"},
		Setup: ": >/etc/ssh/first; cp /home/alice/.ssh/authorized_keys /etc/ssh/second",
	})
	if _, err := check(t, server, doctor.Options{Via: "root"}, nil); !errors.Is(err, sshure.KeyRestricted) || !strings.Contains(err.Error(), "is revoked by /etc/ssh/second") {
		t.Errorf("a key in the second file: %v", err)
	}
	server.Run(": >/etc/ssh/second; rm /etc/ssh/first")
	if _, err := check(t, server, doctor.Options{Via: "root"}, nil); !errors.Is(err, sshure.KeyRestricted) || !strings.Contains(err.Error(), "cannot read /etc/ssh/first,") {
		t.Errorf("without the first file: %v", err)
	}
}

func TestNoFixGivesASharedFolderToTheAccount(t *testing.T) {
	t.Parallel()
	keys := []*sshuretest.Key{sshuretest.NewKey(t, sshuretest.Ed25519)}
	server := sshuretest.NewSSHD(t, sshuretest.Config{
		Accounts: []sshuretest.Account{{Name: "alice", Keys: keys}, {Name: "root", Keys: keys}},
		Lines:    []string{"Match User alice", "AuthorizedKeysFile /etc/ssh/keys/%u"},
		Setup:    "install -d -o 4242 /etc/ssh/keys; install -m 644 /home/alice/.ssh/authorized_keys /etc/ssh/keys/alice",
	})
	_, err := check(t, server, doctor.Options{Via: "root"}, nil)
	refusal, ok := errors.AsType[*sshure.LoginError](err)
	if !ok || refusal.Fix != "on the host: chown root /etc/ssh/keys" {
		t.Fatalf("got %v", err)
	}
	server.Run(strings.TrimPrefix(refusal.Fix, "on the host: "))
	if _, err := check(t, server, doctor.Options{}, nil); err != nil {
		t.Errorf("after the fix: %v", err)
	}
}
