package machine

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sshure/sshure/sshuretest"
)

var (
	//go:embed power.sh
	powerScript string
	//go:embed init.sh
	initScript string
	//go:embed disk.sh
	diskScript string

	subnets atomic.Int32
)

// Init is what runs as a machine's process 1.
type Init string

// The machines that Start can make.
const (
	Systemd Init = "systemd"
	Cron    Init = "cron" // a shell that starts sshd and cron
	Bare    Init = "bare" // a shell that starts sshd
)

// A Machine has the accounts root, deploy (who may use sudo without a password)
// and plain. All three trust Login.Key.
type Machine struct {
	Login
	Address string // sshd is on port 22
	Spare   string // a free address on the same network

	disk  string
	power *exec.Cmd
}

// Tree returns the folder that machines boot from.
func Tree(t testing.TB) string {
	t.Helper()
	return cached(t, "machine", "scripts/install-machine")
}

// Start boots a machine that lasts as long as the test, and waits for its sshd.
// The tests must be running under [Main].
func Start(t testing.TB, init Init) *Machine {
	t.Helper()
	if os.Getenv(cgroupVariable) == "" {
		t.Fatal("machine.Start needs machine.Main in TestMain")
	}
	n := subnets.Add(1)
	subnet := fmt.Sprintf("10.%d.%d.", 77+n/256, n%256)

	tree, dir := Tree(t), sshuretest.TempDir(t)
	m := &Machine{Address: subnet + "2", Spare: subnet + "3", disk: dir}
	cgroup := filepath.Join(os.Getenv(cgroupVariable), fmt.Sprint(n))

	check(t, os.Mkdir(cgroup, 0o755))
	check(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=2g"))
	t.Cleanup(func() { check(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	write(t, dir+"/power.sh", powerScript, 0o755)
	write(t, dir+"/address", m.Address, 0o644)
	write(t, dir+"/gateway", subnet+"1", 0o644)
	write(t, dir+"/upper/usr/local/sbin/shell-init", initScript, 0o755)
	hostKey := run(t, diskScript, tree, dir, string(init))
	m.Login = newLogin(t, dir+"/key", m.Address, 22, hostKey)

	program := "/usr/local/sbin/shell-init"
	if init == Systemd {
		program = "/lib/systemd/systemd"
	}
	// The first shell waits for its link to be made.
	m.power = exec.Command("sh", "-c", `read -r _; exec "$@" </dev/null`, "sh", dir+"/power.sh", "on", tree, dir, cgroup, program)
	m.power.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Setsid: true}
	linked, err := m.power.StdinPipe()
	check(t, err)
	check(t, m.power.Start())
	t.Cleanup(func() {
		if t.Failed() {
			out, _ := m.Try(`tail -n 40 /var/lib/sshure/*/log; journalctl -n 15 -o cat`)
			t.Log(out)
		}
		check(t, os.WriteFile(cgroup+"/cgroup.kill", []byte("1"), 0))
		_ = m.power.Wait() // it reports the kill
	})
	run(t, `ip link add "$1" type veth peer name eth0 netns "$2"; ip address add "$3/24" dev "$1"; ip link set "$1" up`,
		fmt.Sprint("box", n), fmt.Sprint(m.power.Process.Pid), subnet+"1")
	check(t, linked.Close())
	m.AwaitBoot()
	return m
}

// AwaitBoot waits until the machine has finished booting.
func (m *Machine) AwaitBoot() {
	m.t.Helper()
	m.Await(`ss -Hltn | grep -q . && if grep -q systemd /proc/1/comm; then systemctl is-system-running --wait | grep -qE 'running|degraded'; fi`)
}

// pid returns the machine's process 1: the child of unshare, the child of power.sh.
func (m *Machine) pid() (int, error) {
	pid := m.power.Process.Pid
	for range 2 {
		children, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid))
		if err != nil {
			return 0, err
		}
		if pid, err = strconv.Atoi(strings.TrimSpace(string(children))); err != nil {
			return 0, errors.New("the machine is between boots")
		}
	}
	// Until power.sh has handed over to init, the process sees this computer's files.
	if line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); len(line) == 0 || strings.Contains(string(line), "power.sh") {
		return 0, errors.New("the machine is starting")
	}
	return pid, nil
}

// Try runs a script as root at the machine's console, whatever state sshd is in.
func (m *Machine) Try(script string, args ...string) (string, error) {
	pid, err := m.pid()
	if err != nil {
		return "", err
	}
	enter := []string{"--target", fmt.Sprint(pid), "--mount", "--uts", "--ipc", "--net", "--pid", "--root", "--wd", "sh", "-ec", script, "sh"}
	cmd := exec.Command("nsenter", append(enter, args...)...)
	cmd.Env = []string{"PATH=/usr/sbin:/usr/bin", "HOME=/root"}
	var out strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &out
	if err := cmd.Start(); err != nil {
		return "", err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case err := <-ended:
			return strings.TrimSpace(out.String()), err
		case <-time.After(time.Second):
			// A shutdown stops every process for a moment. nsenter then stops itself,
			// and the machine cannot end until it has collected its child.
			_ = cmd.Process.Signal(syscall.SIGCONT)
		}
	}
}

// Run is like Try, but fails the test if the script does.
func (m *Machine) Run(script string, args ...string) string {
	m.t.Helper()
	out, err := m.Try(script, args...)
	if err != nil {
		m.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return out
}

// Await runs a script at the console until it succeeds.
func (m *Machine) Await(script string, args ...string) {
	m.t.Helper()
	m.await(script, func() (string, error) { return m.Try(script, args...) })
}

// BootID names the present boot.
func (m *Machine) BootID() string {
	m.t.Helper()
	return m.Run("cat /proc/sys/kernel/random/boot_id")
}

// Reset kills every process at once, and returns when the next boot has begun.
func (m *Machine) Reset() {
	m.t.Helper()
	m.endBoot(syscall.SIGKILL)
}

// Reboot shuts the machine down in good order, and returns when the next boot has begun.
func (m *Machine) Reboot() {
	m.t.Helper()
	// systemd takes SIGINT for Ctrl-Alt-Del.
	m.endBoot(syscall.SIGINT)
}

func (m *Machine) endBoot(signal syscall.Signal) {
	m.t.Helper()
	boot := m.BootID()
	pid, err := m.pid()
	check(m.t, err)
	check(m.t, syscall.Kill(pid, signal))
	m.Await(`[ "$(cat /proc/sys/kernel/random/boot_id)" != "$1" ]`, boot)
}

// WipeRoot resets the machine, which from then on has its root in memory. Each
// boot starts with /usr, /nix and /boot, and a copy of the present /etc.
func (m *Machine) WipeRoot() {
	m.t.Helper()
	m.Run("touch /etc/wipe-root")
	m.Reset()
	m.AwaitBoot()
}

// Fill leaves no room on the disk, until the file /filling is removed.
func (m *Machine) Fill() {
	m.t.Helper()
	check(m.t, syscall.Mount("", m.disk, "", syscall.MS_REMOUNT, "size=32m"))
	m.Run("! cat /dev/zero >/filling")
}
