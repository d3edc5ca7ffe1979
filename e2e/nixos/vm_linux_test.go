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
	next := c.build("next")
	if got := c.deploy("ok", next, "--force-reboot", "--within", "3m"); got.OneShot != "GRUB" {
		t.Errorf("%+v", got)
	}
	expectOnVM(t, vm, next)
	contains(t, vm.AwaitSSH("box", "cat /proc/cmdline"), "panic=10")
}

// Nothing of the new system runs, so only the boot loader can bring the host back.
func TestVMFallsBackFromAPanic(t *testing.T) {
	vm := machine.StartVM(t)
	c := newController(t, vm.Login)
	first := c.install("root")
	got := c.deploy("rolled_back", c.build("panics", "kernel=rdinit=/bin/false"), "--force-reboot", "--within", "3m")
	contains(t, got.Message, "did not boot")
	vm.AwaitConsole("Kernel panic")
	expectOnVM(t, vm, first)
}

func expectOnVM(t *testing.T, vm *machine.VM, system string) {
	t.Helper()
	if got := strings.Fields(vm.AwaitSSH("box", whichSystems)); !slices.Equal(got, []string{system, system, system}) {
		t.Fatalf("running, profile and boot default: %q, want %s", got, system)
	}
	vm.AwaitSSH("box", "! grep sshure-once /boot/grub/grub.cfg /boot/grub/grubenv")
}

// Nix has the paths down as valid, and the disk may not have their content.
func TestVMPowerCutAfterACopy(t *testing.T) {
	vm := machine.StartVM(t)
	c := newController(t, vm.Login)
	c.install("root")
	next := c.build("next", "megabytes=8", "key="+c.declared)
	c.deploy("ok", next, "--copy-only")
	vm.AwaitSSH("box", "sync /nix/var/nix/db/*")
	vm.PowerCut()
	t.Log(vm.AwaitSSH("box", "nix-store --verify --check-contents 2>&1 || :"))
	c.deploy("ok", next, "--within", "3m")
	expectOnVM(t, vm, next)
	contains(t, vm.AwaitSSH("box", "nix-store --verify --check-contents; echo status $?"), "status 0")
}
