//go:build vm

package guard_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sshure/sshure/internal/machine"
	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/keyring"
	"github.com/sshure/sshure/sshuretest"
)

func TestVMPowerCutInAGuard(t *testing.T) {
	vm := machine.StartVM(t)
	const files = "cat /etc/ssh/sshd_config .ssh/authorized_keys | cksum"
	before := vm.AwaitSSH("box", files)

	change := "echo Nonsense >>/etc/ssh/sshd_config; : >.ssh/authorized_keys; sync; echo wrecked >/dev/console; sleep 3000"
	kill := sshuretest.Background(t, testbin.Command(t, vm.Home, "guard", "box", "--", change))
	vm.AwaitConsole("wrecked")
	kill()
	vm.PowerCut()
	if after := vm.AwaitSSH("box", "test -e /var/lib/sshure/last/finished && "+files); after != before {
		t.Errorf("the files are %s, and were %s", after, before)
	}
	hosts, _ := testbin.JSON(t, vm.Home, "guard", "box")
	contains(t, hosts["box"].Message, "rebooted before")

	// This change syncs nothing itself.
	testbin.OK(t, vm.Home, "guard", "box", "--within", "3m", "--", "echo MaxAuthTries 9 >/etc/ssh/sshd_config.d/new.conf")
	vm.PowerCut()
	contains(t, vm.AwaitSSH("box", "sshd -T"), "maxauthtries 9")
	testbin.OK(t, vm.Home, "guard", "box")
}

func TestVMPowerCutInARotation(t *testing.T) {
	vm := machine.StartVM(t)
	testbin.OK(t, vm.Home, "adopt", "box", "--retire", "--yes")
	ring, err := keyring.Open(vm.State)
	if err != nil {
		t.Fatal(err)
	}
	// Archived is the end of a rotation, where only a sync keeps the new key.
	for _, state := range []keyring.KeyState{keyring.Pending, keyring.Retiring, keyring.Archived} {
		count := func() int {
			records, err := ring.Records(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			return len(records[0].In(state))
		}
		before := count()
		kill := sshuretest.Background(t, testbin.Command(t, vm.Home, "rotate", "box", "--yes"))
		for deadline := time.Now().Add(5 * time.Minute); count() == before; time.Sleep(5 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("no key became %s", state)
			}
		}
		vm.PowerCut()
		kill()
		t.Logf("cut when a key became %s; the host then had:\n%s", state, vm.AwaitSSH("box", "cat .ssh/authorized_keys"))
		testbin.OK(t, vm.Home, "rotate", "box", "--yes")
		if keys := vm.AwaitSSH("box", "cat .ssh/authorized_keys"); strings.Contains(keys, "\n") {
			t.Errorf("more than one key is left:\n%s", keys)
		}
	}
}
