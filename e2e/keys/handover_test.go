package keys

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/sshuretest"
)

func TestLifeOfAKey(t *testing.T) {
	for _, daemon := range []sshuretest.Daemon{sshuretest.OpenSSH, sshuretest.OpenSSH87, sshuretest.OpenSSH105, sshuretest.Dropbear, sshuretest.TinySSH} {
		t.Run(daemon.String(), func(t *testing.T) {
			s := newSite(t, sshuretest.Config{Daemon: daemon})
			bootstrap := s.host.ReadFile(keyFile)
			s.ok("adopt", "web")
			first := s.record().Keys[0]
			s.fileIs(keyFile, bootstrap+s.line())
			s.says(s.ok("adopt", "web"), "has "+first.Fingerprint)
			s.says(s.ok("keys", "web"), "bootstrap")

			s.says(s.ok("adopt", "--retire", "web"), "it is refused")
			s.fileIs(keyFile, s.line())
			s.sshGetsIn("web")

			s.says(s.ok("rotate", "web"), "removed "+first.Fingerprint)
			s.fileIs(keyFile, s.line())
			s.sshGetsIn("web")
			s.ok("keys")
			if r := s.record(); len(r.Keys) != 2 || r.Keys[1].State != "archived" || r.Bootstrap != "" || len(r.Unfinished) > 0 {
				t.Errorf("record = %+v", r)
			}
			if s.takes("alice", first.PrivateKey) {
				t.Error("the old key still logs in")
			}
			if left := s.host.Run("cd /home/alice; find . -name '.sshure*'"); left != "" {
				t.Errorf("left on the host: %s", left)
			}
		})
	}
}

func TestProvisioningKeyIsRemovedBehindOurBack(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	s.ok("adopt", "web")
	s.host.WriteFile(keyFile, s.line(), 0o600)
	s.ok("run", "web", "--", "true")
	s.sshGetsIn("web")
}

func TestOptionsAreCarriedOverAndOtherLinesStay(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	const options = `restrict,from="127.0.0.0/8,::1",environment="A=\"b\" c" `
	others := "# team\r\n\n\xff\x00junk\n" + newKey(t).Authorized()
	last := strings.TrimSpace(newKey(t).Authorized()) + " no final newline"
	s.host.WriteFile(keyFile, others+options+s.host.Key.Authorized()+last, 0o640)
	s.ok("adopt", "--retire", "web")
	s.ok("rotate", "web")
	s.fileIs(keyFile, others+last+"\n"+options+s.line())
	s.says(s.host.Run("stat -c '%a %U' "+keyFile), "640 alice")
}

func TestExpiryTimeNeedsADecision(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	const expiry = `expiry-time="20990101" `
	before := expiry + s.host.Key.Authorized()
	s.host.WriteFile(keyFile, before, 0o600)
	s.fails(1, "2099-01-01", "adopt", "--retire", "web")
	s.fileIs(keyFile, before)
	s.says(s.ok("adopt", "web"), "expires on 2099-01-01")
	s.fails(1, "--expiry", "revoke", "web", "--key", s.host.Key.Path+".pub")
	s.ok("adopt", "--retire", "--expiry", "keep", "web")
	s.fileIs(keyFile, expiry+s.line())
	s.fails(1, "--expiry", "rotate", "web")
	s.ok("adopt", "--expiry", "drop", "web")
	s.fileIs(keyFile, s.line())
}

func TestPasswordBootstrapCreatesTheKeyFile(t *testing.T) {
	s := newSite(t, sshuretest.Config{Accounts: []sshuretest.Account{{Name: "alice", Password: "s3cret", Sudo: "ALL=(ALL) ALL"}}})
	s.says(s.ok("adopt", "--retire", "--sudo", "web", "--password-file", s.home.WriteFile("password", "s3cret\n")), "no key to retire")
	s.fileIs(keyFile, s.line())
	s.says(s.host.Run("cd /home/alice; stat -c '%a %U' .ssh .ssh/*"), "700 alice\n600 alice\n")
	s.sshGetsIn("web")
}

func TestCertificateBootstrap(t *testing.T) {
	ca := sshuretest.NewCA(t)
	s := newSite(t, sshuretest.Config{UserCA: ca, Accounts: []sshuretest.Account{{Name: "alice"}}})
	agent := sshuretest.NewAgent(t)
	agent.AddCertificate(ca.Issue(t, newKey(t), ssh.Certificate{
		ValidPrincipals: []string{"alice"},
		Permissions:     ssh.Permissions{CriticalOptions: map[string]string{"source-address": "127.0.0.0/8"}},
	}))
	s.home.Setenv("SSH_AUTH_SOCK", agent.Socket)
	s.ok("adopt", "web")
	s.fileIs(keyFile, `from="127.0.0.0/8",no-X11-forwarding `+s.line())
	s.fails(1, "the CA that signed it", "adopt", "--retire", "web")
}

func TestServerThatTakesNoEd25519(t *testing.T) {
	for name, setup := range map[string]string{"config readable": "", "config hidden": "chmod 600 /etc/ssh/sshd_config"} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, sshuretest.Config{
				Accounts: []sshuretest.Account{{Name: "alice", Keys: []*sshuretest.Key{sshuretest.NewKey(t, sshuretest.ECDSA)}}},
				Lines:    []string{"PubkeyAcceptedAlgorithms ecdsa-sha2-nistp256,rsa-sha2-512"},
				Setup:    setup,
			})
			s.ok("adopt", "--retire", "web")
			s.ok("rotate", "web")
			s.says(s.line(), "ecdsa")
			s.fileIs(keyFile, s.line())
		})
	}
}

func TestRestoredBackupBringsAnArchivedKeyBack(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	s.ok("adopt", "--retire", "web")
	backup := s.host.ReadFile(keyFile)
	s.ok("rotate", "web")
	s.host.WriteFile(keyFile, backup, 0o600)
	s.sshGetsIn("web")
	s.says(s.ok("run", "--json", "web", "--", "true"), "archived")
	s.ok("adopt", "web")
	s.fileIs(keyFile, s.line())
}

func TestRotationAfterTheConfigWasEdited(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	s.home.Add("old-address", s.host)
	s.ok("adopt", "--retire", "web", "old-address")
	before := s.line()

	relay := sshuretest.NewRelay(t, s.host)
	s.home.Trust(relay.KnownHost())
	s.home.Prepend("Include "+s.home.State+"/ssh_config", "Host web", fmt.Sprint("Port ", relay.Port), "Host *")
	for range 2 {
		s.ok("rotate", "web")
	}
	if after := s.host.ReadFile(keyFile); strings.Contains(after, before) || strings.Count(after, "\n") != 1 {
		t.Errorf("the key file has:\n%s", after)
	}
	s.ok("run", "web", "old-address", "--", "true")
	s.sshGetsIn("web")
	s.sshGetsIn("old-address")
}

func TestGuardAfterTheConfigWasEditedKeepsTheKey(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	s.ok("adopt", "--retire", "web")
	relay := sshuretest.NewRelay(t, s.host)
	s.home.Trust(relay.KnownHost())
	s.home.Prepend("Include "+s.home.State+"/ssh_config", "Host web", fmt.Sprint("Port ", relay.Port), "Host *")
	s.ok("guard", "web", "--within", "20s", "--", "true")
	s.sshGetsIn("web")
	s.ok("rotate", "web")
	s.sshGetsIn("web")
}

func TestKeyOutlivesAnEditAfterItsNameWasUsedElsewhere(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	s.ok("adopt", "--retire", "web")
	other := sshuretest.NewSSHD(t, sshuretest.Config{})
	s.home.Trust(other.KnownHost())
	s.ok("adopt", "-p", fmt.Sprint(other.Port), "-i", other.Key.Path, "web")
	relay := sshuretest.NewRelay(t, s.host)
	s.home.Trust(relay.KnownHost())
	s.home.Prepend("Include "+s.home.State+"/ssh_config", "Host web", fmt.Sprint("Port ", relay.Port), "Host *")
	s.sshGetsIn("web")
	s.ok("rotate", "web")
	s.sshGetsIn("web")
	s.ok("run", "-p", fmt.Sprint(other.Port), "web", "--", "true")
}

func TestInventoryNameWorksWithPlainSSH(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	s.home.Append("Host pve1 127.0.0.1", "IdentityFile none")
	inventory := s.home.WriteFile("hosts.yml", fmt.Sprintf("hosts:\n  pve1: {address: 127.0.0.1, port: %d, user: alice, identity_file: %s}\n", s.host.Port, s.host.Key.Path))
	s.ok("adopt", "--retire", "--inventory", inventory, "all")
	s.ok("rotate", "--inventory", inventory, "all")
	s.ok("rotate", "pve1")
	s.fileIs(keyFile, s.line())
	s.sshGetsIn("pve1")
	s.sshGetsIn("ssh://alice@" + s.host.Addr())
}

func TestPlainSSHFollowsAnInventoryToANewMachine(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	s.home.Append("Host pve1 127.0.0.1", "IdentityFile none")
	// ssh reads the records in an order that their addresses decide.
	var hosts []*sshuretest.SSHD
	for range 6 {
		hosts = append(hosts, sshuretest.NewSSHD(t, sshuretest.Config{Lines: []string{"MaxAuthTries 3"}}))
	}
	for _, host := range append(hosts, hosts[4], hosts[0]) {
		s.home.Trust(host.KnownHost())
		inventory := s.home.WriteFile("hosts.yml", fmt.Sprintf("hosts:\n  pve1: {address: 127.0.0.1, port: %d, user: alice, identity_file: %s}\n", host.Port, host.Key.Path))
		s.ok("adopt", "--retire", "--inventory", inventory, "all")
		if got := s.home.SSH("pve1", "echo $SSH_CONNECTION"); !strings.HasSuffix(got.Stdout, fmt.Sprintln("", host.Port)) {
			t.Fatalf("want port %d: %v", host.Port, got)
		}
	}
}

func TestDefaultStateNeedsConsentToBeTheOnlyWayIn(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	s.home.Setenv("SSHURE_STATE", "")
	before := s.host.ReadFile(keyFile)
	s.fails(1, "--yes", "adopt", "--retire", "web")
	s.fileIs(keyFile, before)
	s.ok("adopt", "web")
	s.ok("rotate", "web")
	s.fails(1, "--yes", "revoke", "web", "--key", s.host.Key.Fingerprint())
	s.ok("adopt", "--retire", "--yes", "web")
	s.fails(1, "--yes", "rotate", "web")

	rescue := newKey(t)
	s.ok("rotate", "--rescue-key", rescue.Path+".pub", "web")
	s.ok("rotate", "web")
	if !s.takes("alice", rescue.Path) {
		t.Error("the rescue key does not log in")
	}
}

func TestDryRunChangesNothing(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	before := s.host.ReadFile(keyFile)
	s.says(s.ok("adopt", "--retire", "--dry-run", "web"), "would remove "+s.host.Key.Fingerprint())
	if _, err := os.Stat(s.home.State); err == nil {
		t.Error("the state was created")
	}
	s.fails(1, "sshure adopt", "rotate", "web")
	s.ok("adopt", "web")
	record := s.record()
	s.says(s.ok("rotate", "--dry-run", "web"), "would have a new key")
	s.says(s.ok("revoke", "--dry-run", "web", "--key", s.host.Key.Path), "would remove")
	s.fileIs(keyFile, before+s.line())
	if !reflect.DeepEqual(record, s.record()) {
		t.Errorf("the record changed: %+v", s.record())
	}
}

func TestBadInputTouchesNothing(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	bad := s.home.WriteFile("bad.pub", newKey(t).Authorized()+"ssh-ed25519 AAAA\n")
	s.fails(2, "bad.pub:2", "adopt", "web", "--rescue-key", bad)
	s.fails(2, "bad.pub:2", "revoke", "web", "--key", bad)
	s.fails(2, "whole SHA256 fingerprint", "revoke", "web", "--key", "SHA256:abc")
	s.fails(2, "--key", "revoke", "web")
	s.fails(2, "keep or drop", "rotate", "web", "--expiry", "maybe")
	s.fails(2, "no managed keys", "state import", s.home.Dir)
	if log := s.host.Log(); strings.Contains(log, "Accepted") {
		t.Errorf("the host was contacted:\n%s", log)
	}
	s.ok("adopt", "web")
	if err := os.WriteFile(filepath.Join(filepath.Dir(s.record().Keys[0].PrivateKey), "record.json"), []byte("{\n,"), 0o600); err != nil {
		t.Fatal(err)
	}
	s.fails(2, "record.json:2", "rotate", "web")
	s.fails(2, "record.json:2", "keys")
}

func TestExportImportAndForget(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	s.ok("adopt", "--retire", "web")
	backup := filepath.Join(t.TempDir(), "backup")
	s.ok("state export", backup)
	s.ok("rotate", "web", "--state", backup)
	s.fails(1, "key_refused", "run", "web", "--", "true")
	s.ok("state import", backup)
	s.fileIs(keyFile, s.line())
	s.sshGetsIn("web")

	elsewhere := site{t, s.host, sshuretest.NewHome(t)}
	elsewhere.home.Add("web", s.host)
	elsewhere.home.Prepend("Include " + backup + "/ssh_config")
	elsewhere.sshGetsIn("web")

	s.ok("state forget", "web")
	if keys := s.record().Keys; len(keys) != 2 || keys[0].State != "archived" {
		t.Errorf("keys = %+v", keys)
	}
	s.ok("run", "web", "--", "true")
	s.fails(1, "no record", "state forget", "stranger")
}

func TestPlainSSHAfterRetiringAnAgentsKey(t *testing.T) {
	s := newSite(t, sshuretest.Config{}, "IdentityFile none")
	s.home.Append("Host 127.0.0.1", "IdentityFile none")
	s.home.Setenv("SSH_AUTH_SOCK", sshuretest.NewAgent(t, s.host.Key).Socket)
	s.ok("adopt", "--retire", "web")
	s.sshGetsIn("ssh://alice@" + s.host.Addr())
	s.host.WriteFile(keyFile, s.host.Key.Authorized(), 0o600) // the host is rebuilt
	s.sshGetsIn("web")
}

func TestServerThatWantsTwoKeys(t *testing.T) {
	keys := []*sshuretest.Key{newKey(t), newKey(t)}
	s := newSite(t, sshuretest.Config{Accounts: []sshuretest.Account{{Name: "alice", Keys: keys}}, Lines: []string{"AuthenticationMethods publickey,publickey"}}, "IdentityFile none")
	s.home.Setenv("SSH_AUTH_SOCK", sshuretest.NewAgent(t, keys...).Socket)
	s.ok("adopt", "--retire", "web")
	s.sshGetsIn("web")
}

func TestFailedAdoptionCostsPlainSSHNoTry(t *testing.T) {
	s := newSite(t, sshuretest.Config{Lines: []string{"MaxAuthTries 1"}, Setup: "chmod 400 " + keyFile})
	s.fails(1, "read-only", "adopt", "web")
	s.sshGetsIn("web")
}

func TestHandWrittenConfigIsNotOverwritten(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	s.ok("adopt", "web")
	s.fails(2, "did not write this file", "state export", filepath.Dir(s.home.WriteFile("project/ssh_config", "Host mine\n")))
}
