package guard_test

import (
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

func TestJumpHostKeepsTheWayBehindIt(t *testing.T) {
	t.Parallel()
	keys := []*sshuretest.Key{sshuretest.NewKey(t, sshuretest.Ed25519)}
	for name, test := range map[string]struct{ pattern, jump, change, cause string }{
		"forwarding off":     {"inner", "box", "AllowTcpForwarding no", "forwarding_prohibited"},
		"another address":    {"inner", "box", "PermitOpen localhost:*", "forwarding_prohibited"},
		"the jump's account": {"inner", "hop@box", "AllowUsers root", "key_refused"},
		"a wildcard":         {"inn*", "box", "DisableForwarding yes", "forwarding_prohibited"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			box := sshuretest.NewSSHD(t, sshuretest.Config{Accounts: []sshuretest.Account{{Name: "root", Keys: keys}, {Name: "hop", Keys: keys, Shell: "/usr/sbin/nologin"}}})
			home := sshuretest.NewHome(t)
			home.Add("box", box)
			home.Add(test.pattern, sshuretest.NewSSHD(t, sshuretest.Config{}), "ProxyJump "+test.jump)

			testbin.OK(t, home, "guard", "box", "--", "echo MaxAuthTries 9 >>/etc/ssh/sshd_config")
			hosts, result := testbin.JSON(t, home, "guard", "box", "--", "sed -i '1i "+test.change+"' /etc/ssh/sshd_config")
			if got := hosts["box"]; got.Status != "rolled_back" || got.Cause != test.cause {
				t.Fatal(result)
			}
			if result := home.SSH("inner", "true"); result.Code != 0 {
				t.Error(result)
			}
		})
	}
}

// fail2ban bans an address for five.
func TestARefusedJumpAccountCostsFewFailedLogins(t *testing.T) {
	t.Parallel()
	keys := []*sshuretest.Key{sshuretest.NewKey(t, sshuretest.Ed25519)}
	box := sshuretest.NewSSHD(t, sshuretest.Config{Accounts: []sshuretest.Account{{Name: "root", Keys: keys}, {Name: "hop", Keys: keys}}})
	home := sshuretest.NewHome(t)
	home.Add("box", box)
	home.Add("inner", sshuretest.NewSSHD(t, sshuretest.Config{}), "ProxyJump hop@box")

	hosts, result := testbin.JSON(t, home, "guard", "box", "--", "sed -i '1i AllowUsers root' /etc/ssh/sshd_config")
	if got := hosts["box"]; got.Status != "rolled_back" || got.Cause != "key_refused" {
		t.Error(result)
	}
	if failed := strings.Count(box.Log(), "not listed in AllowUsers"); failed == 0 || failed > 2 {
		t.Errorf("%d logins failed", failed)
	}
	if result := home.SSH("inner", "true"); result.Code != 0 {
		t.Error(result)
	}
}

func TestOtherHostsMayTurnForwardingOff(t *testing.T) {
	t.Parallel()
	home := sshuretest.NewHome(t)
	home.Add("box", sshuretest.NewSSHD(t, sshuretest.Config{Accounts: []sshuretest.Account{{Name: "root", Keys: []*sshuretest.Key{sshuretest.NewKey(t, sshuretest.Ed25519)}}}}))
	home.Append("Host inner", "ProxyJump 127.0.0.1:1")
	testbin.OK(t, home, "guard", "box", "--", "sed -i '1i DisableForwarding yes' /etc/ssh/sshd_config")
}
