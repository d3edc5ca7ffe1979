package keys

import (
	"slices"
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

type revocation struct {
	Status, Message string
	Warnings        []string
	Removed         []struct {
		User    string
		Refused bool
		KeptBy  string `json:"kept_by"`
	}
}

func TestLastProvenWayInStays(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	before := s.host.Key.Authorized() + newKey(t).Authorized()
	s.host.WriteFile(keyFile, before, 0o600)
	s.fails(1, "last proven way in", "revoke", "web", "--key", s.host.Key.Path+".pub")
	s.ok("adopt", "web")
	managed := s.record().Keys[0].Fingerprint
	s.fails(1, "last proven way in", "revoke", "web", "--key", managed, "--key", s.host.Key.Fingerprint())
	s.fileIs(keyFile, before+s.line())

	s.ok("revoke", "web", "--key", managed)
	s.fileIs(keyFile, before)
	s.sshGetsIn("web")
	s.says(s.ok("revoke", "web", "--key", newKey(t).Fingerprint()), "no key file has")
}

func TestOffboarding(t *testing.T) {
	laptop, desktop, other := newKey(t), sshuretest.NewKey(t, sshuretest.ECDSA), newKey(t)
	s := newSite(t, sshuretest.Config{UserCA: sshuretest.NewCA(t), Accounts: []sshuretest.Account{
		{Name: "alice", Keys: []*sshuretest.Key{newKey(t), laptop}, Sudo: anySudo},
		{Name: "root", Keys: []*sshuretest.Key{desktop, other}},
		{Name: "bob", Keys: []*sshuretest.Key{other, laptop, desktop}},
		{Name: "carol", Keys: []*sshuretest.Key{other}},
	}})
	type audit struct {
		Authorized []struct{ User, Fingerprint string }
		Others     []string `json:"other_sources"`
	}
	if a := testbin.Decode[audit](t, testbin.OK(t, s.home, "keys", "--json", "--sudo", "web"))[0]; len(a.Authorized) != 8 || len(a.Others) != 1 {
		t.Errorf("keys --sudo: %+v", a)
	}

	leaver := s.home.WriteFile("leaver.keys", strings.ReplaceAll(laptop.Authorized()+desktop.Authorized(), "\n", "\r\n"))
	got := testbin.Decode[revocation](t, testbin.OK(t, s.home, "revoke", "--json", "--sudo", "-l", "alice", "web", "--key", leaver))[0]
	var refused []string
	for _, r := range got.Removed {
		if r.Refused {
			refused = append(refused, r.User)
		}
	}
	if slices.Sort(refused); strings.Join(refused, " ") != "alice alice bob bob root" {
		t.Errorf("got %+v", got)
	}
	s.says(strings.Join(got.Warnings, ""), "TrustedUserCAKeys")
	s.fileIs(keyFile, s.host.Key.Authorized())
	s.fileIs("/root/.ssh/authorized_keys", other.Authorized())
	s.fileIs("/home/bob/.ssh/authorized_keys", other.Authorized())
	if !s.takes("bob", other.Path) {
		t.Error("bob is locked out")
	}
}

func TestWhatKeepsAKeyAlive(t *testing.T) {
	leaver := newKey(t)
	for want, config := range map[string]sshuretest.Config{
		"AuthorizedKeysCommand /bin/cat": {
			Lines: []string{"AuthorizedKeysCommand /bin/cat /etc/ssh/directory", "AuthorizedKeysCommandUser root"},
			Setup: "cp " + keyFile + " /etc/ssh/directory",
		},
		"is regenerated": {Setup: "echo '# Managed by Puppet' >>" + keyFile},
		"/etc/ssh/more":  {Lines: []string{"AuthorizedKeysFile .ssh/authorized_keys /etc/ssh/more"}, Setup: "install -m 644 " + keyFile + " /etc/ssh/more"},
	} {
		t.Run(want, func(t *testing.T) {
			config.Accounts = []sshuretest.Account{{Name: "alice", Keys: []*sshuretest.Key{newKey(t), leaver}}}
			s := newSite(t, config)
			got := testbin.Decode[revocation](t, testbin.Run(t, s.home, "revoke", "--json", "web", "--key", leaver.Path+".pub"))[0]
			if got.Status != "failed" || !strings.Contains(got.Message, "not revoked") || !strings.Contains(got.Removed[0].KeptBy, want) {
				t.Errorf("got %+v", got)
			}
			if strings.Contains(s.host.ReadFile(keyFile), leaver.Authorized()) {
				t.Error("the key is still in the file that could be changed")
			}
		})
	}
}

func TestFingerprintThatMayBeInAHiddenFile(t *testing.T) {
	s := newSite(t, sshuretest.Config{Setup: "chmod 600 /etc/ssh/sshd_config"})
	s.fails(1, "not revoked", "revoke", "web", "--key", newKey(t).Fingerprint())
}

func TestKeyFileOfAnotherRouteIsCovered(t *testing.T) {
	leaver := newKey(t)
	s := newSite(t, sshuretest.Config{Lines: []string{"Match Address 192.0.2.0/24", "AuthorizedKeysFile .ssh/vpn"}, Setup: "install -o alice /dev/null /home/alice/.ssh/vpn"})
	s.host.WriteFile("/home/alice/.ssh/vpn", leaver.Authorized(), 0o600)
	s.ok("revoke", "web", "--key", leaver.Fingerprint())
	s.fileIs("/home/alice/.ssh/vpn", "")
}

func TestKeyOfOurJumpAccountStays(t *testing.T) {
	jumper := newKey(t)
	s := newSite(t, sshuretest.Config{Accounts: []sshuretest.Account{sudoer(t), {Name: "jump", Keys: []*sshuretest.Key{jumper}}}})
	s.home.Add("gate", s.host, "User jump", "IdentityFile "+jumper.Path)
	s.home.Add("inner", sshuretest.NewSSHD(t, sshuretest.Config{Accounts: []sshuretest.Account{sudoer(t)}}), "ProxyJump gate")
	revoke := []string{"--sudo", "web", "inner", "--key", jumper.Path}
	s.fails(1, "through which inner is reached", "revoke", revoke...)
	s.ok("adopt", "gate")
	s.ok("revoke", revoke...)
	s.sshGetsIn("inner")
}

func TestTrustedAuthorityIsNotReportedRevoked(t *testing.T) {
	ca := sshuretest.NewCA(t)
	s := newSite(t, sshuretest.Config{UserCA: ca})
	s.fails(1, "it is a CA in", "revoke", "web", "--key", ca.Path+".pub")
}

func TestHugeKeyFileHoldsUpNoOther(t *testing.T) {
	leaver := newKey(t)
	s := newSite(t, sshuretest.Config{Accounts: []sshuretest.Account{{Name: "alice", Keys: []*sshuretest.Key{newKey(t), leaver}}}, Setup: "truncate -s 20M " + keyFile + "2"})
	s.fails(1, "authorized_keys2, which is larger", "revoke", "web", "--key", leaver.Path, "--dry-run")
	s.fails(1, "authorized_keys2, which is larger", "revoke", "web", "--key", leaver.Path)
	s.fileIs(keyFile, s.host.Key.Authorized())
}

func TestDeviceHoldsNoKeys(t *testing.T) {
	s := newSite(t, sshuretest.Config{Accounts: []sshuretest.Account{sudoer(t)}, Lines: []string{"AuthorizedKeysFile .ssh/authorized_keys /dev/null"}})
	s.ok("revoke", "--sudo", "web", "--key", newKey(t).Path)
}

// x/crypto reads no DSA keys, and the servers that take them are the likeliest to hold forgotten ones.
func TestDSAKeyIsListedAndRevoked(t *testing.T) {
	s := newSite(t, sshuretest.Config{Lines: []string{"PubkeyAcceptedAlgorithms +ssh-dss"}}, "PubkeyAcceptedAlgorithms +ssh-dss")
	line := s.host.Run("ssh-keygen -q -t dsa -N '' -f /root/old; cat /root/old.pub")
	s.host.WriteFile(keyFile, line+s.host.Key.Authorized(), 0o600)
	s.says(s.ok("keys", "web"), strings.Fields(s.host.Run("ssh-keygen -lf /root/old.pub"))[1])
	s.says(s.ok("revoke", "web", "--key", s.home.WriteFile("old.pub", line)), "it is refused")
	s.fileIs(keyFile, s.host.Key.Authorized())
}
