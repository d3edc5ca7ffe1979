package guard_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

// From 9.8 on, sshd shuts out an address that has failed a few logins.
func TestRefusalsEarnNoPenalty(t *testing.T) {
	t.Parallel()
	key := sshuretest.NewKey(t, sshuretest.Ed25519)
	host := sshuretest.NewSSHD(t, sshuretest.Config{
		Daemon:   sshuretest.OpenSSH105,
		Accounts: []sshuretest.Account{{Name: "root", Keys: []*sshuretest.Key{key}}},
	})
	home := sshuretest.NewHome(t)
	home.Add("box", host)

	hosts, result := testbin.JSON(t, home, "guard", "box", "--", "echo AllowUsers nobody >>/etc/ssh/sshd_config")
	if got := hosts["box"]; got.Status != "rolled_back" || got.Cause != "key_refused" {
		t.Fatal(result)
	}

	host.Run("mv /root/.ssh /root/later")
	hosts, result = testbin.JSON(t, home, "wait", "box", "--timeout", "10s")
	if got := hosts["box"]; got.Cause != "key_refused" && got.Cause != "throttled" {
		t.Error(result)
	}
	host.Run("mv /root/later /root/.ssh")
	if result := home.SSH("box", "true"); result.Code != 0 || strings.Contains(host.Log(), "drop connection") {
		t.Fatalf("%v\n%s", result, host.Log())
	}

	port := fmt.Sprint(sshuretest.FreePort(t))
	move := fmt.Sprintf("sed -i 's/%d/%s/' /etc/ssh/sshd_config", host.Port, port)
	testbin.OK(t, home, "guard", "box", "--new-port", port, "--", move)
	contains(t, testbin.OK(t, home, "run", "box", "--", "echo $SSH_CONNECTION").Stdout, " "+port)
}
