package machine

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/sshure/sshure/sshuretest"
)

// A VM is a host in QEMU that boots through GRUB, and whose disk loses what was
// not synced. It has only root, and can reach nothing. A boot takes a minute.
type VM struct {
	Login

	console, disk string
	arguments     []string
	powerOff      func()
}

// StartVM boots a VM that lasts as long as the test, and waits for its sshd.
func StartVM(t testing.TB) *VM {
	t.Helper()
	image, dir, port := cached(t, "vm", "scripts/install-vm"), sshuretest.TempDir(t), sshuretest.FreePort(t)
	hostKey, err := os.ReadFile(image + "/host.pub")
	check(t, err)
	run(t, `qemu-img create -f qcow2 -F raw -b "$1/disk.img" "$2/disk"`, image, dir)
	vm := &VM{Login: newLogin(t, image+"/first", "127.0.0.1", port, string(hostKey)), console: dir + "/console", disk: dir + "/disk"}
	vm.patience = 15 * time.Minute
	vm.arguments = []string{
		"-accel", "tcg", "-m", "1024", "-display", "none", "-no-reboot",
		"-chardev", "file,id=console,append=on,path=" + vm.console, "-serial", "chardev:console",
		"-drive", "if=virtio,file=" + vm.disk, "-device", "virtio-rng-pci",
		"-nic", fmt.Sprintf("user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:%d-:22", port),
	}
	vm.powerOn()
	vm.AwaitSSH("box", "systemctl is-system-running --wait || true")
	return vm
}

func (vm *VM) powerOn() {
	// Each boot gets a new QEMU, since its emulator crawls after a reset.
	loop := append([]string{"-c", `while qemu-system-x86_64 "$@"; do :; done`, "sh"}, vm.arguments...)
	vm.powerOff = sshuretest.Background(vm.t, exec.Command("sh", loop...))
}

// PowerCut kills QEMU, and starts it again.
func (vm *VM) PowerCut() {
	vm.powerOff()
	// The disk is locked until QEMU has gone.
	vm.await("the disk", func() (string, error) { return "", exec.Command("qemu-img", "info", vm.disk).Run() })
	vm.powerOn()
}

// AwaitConsole waits until the guest has printed text.
func (vm *VM) AwaitConsole(text string) {
	vm.t.Helper()
	vm.await(text, func() (string, error) {
		printed, err := os.ReadFile(vm.console)
		if err == nil && !bytes.Contains(printed, []byte(text)) {
			err = errors.New("not printed")
		}
		return string(printed), err
	})
}
