//go:build vm

package nixos_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/machine"
)

func TestVMOneShotBoot(t *testing.T) {
	vm := machine.StartVM(t)
	c := newController(t, vm.Login)
	c.install("root")
	whole := func(system string) {
		t.Helper()
		if got := strings.Fields(vm.AwaitSSH("box", whichSystems)); !slices.Equal(got, []string{system, system, system}) {
			t.Fatalf("running, profile and boot default: %q, want %s", got, system)
		}
		vm.AwaitSSH("box", "! grep sshure-once /boot/grub/grub.cfg /boot/grub/grubenv")
	}
	flags := []string{"--force-reboot", "--within", "3m"}

	good := c.build("good")
	if got := c.deploy("ok", good, flags...); got.OneShot != "GRUB" {
		t.Errorf("%+v", got)
	}
	whole(good)
	contains(t, vm.AwaitSSH("box", "cat /proc/cmdline"), "panic=10")

	// Nothing of this system runs, so only the boot loader can bring the host back.
	got := c.deploy("rolled_back", c.build("panics", "kernel=rdinit=/bin/false"), flags...)
	contains(t, got.Message, "did not boot")
	vm.AwaitConsole("Kernel panic")
	whole(good)
}
