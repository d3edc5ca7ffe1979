package nixos_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/machine"
	"github.com/sshure/sshure/internal/remote"
	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

func TestMain(m *testing.M) { machine.Main(m.Run) }

// A controller has a Nix store of its own, which is not at /nix on its disk.
type controller struct {
	machine.Login
	t *testing.T
	// declared is the provisioning key, which only the first system declares.
	declared string
}

func newController(t *testing.T, login machine.Login) *controller {
	t.Helper()
	login.Setenv("NIX_REMOTE", "local?root="+login.Dir+"/nix")
	login.Setenv("NIX_LIBEXEC_DIR", sshuretest.Tools()+"/debian/usr/libexec")
	login.Setenv("NIX_CONF_DIR", login.Dir)
	login.Setenv("PATH", filepath.Dir(sshuretest.Program(t, "nix"))+":"+os.Getenv("PATH"))
	// A store at another root is built in a sandbox, which then needs a shell.
	login.WriteFile("nix.conf", "substituters =\nbuild-users-group =\nsandbox-paths = /bin /usr /lib /lib64?\n")
	key, err := os.ReadFile(login.Key + ".pub")
	if err != nil {
		t.Fatal(err)
	}
	return &controller{Login: login, t: t, declared: strings.TrimSpace(string(key))}
}

// build returns a stand-in system. Each setting is NAME=VALUE, for testdata/system.nix.
func (c *controller) build(name string, settings ...string) string {
	c.t.Helper()
	expression, _ := filepath.Abs("testdata/system.nix")
	args := []string{expression, "--no-out-link", "--argstr", "name", name}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		args = append(args, "--argstr", name, value)
	}
	result := sshuretest.Run(c.t, c.Command("nix-build", args...))
	if result.Code != 0 {
		c.t.Fatal(result)
	}
	return strings.TrimSpace(result.Stdout)
}

// install makes the host a stand-in NixOS, where the provisioning key is declared
// for user and is in no other file. It returns the first system.
func (c *controller) install(user string, settings ...string) string {
	c.t.Helper()
	first := c.build("first", append(settings, "user="+user, "key="+c.declared)...)
	const script = `set -e
		mkdir -p /etc/nix
		echo 'build-users-group =' >>/etc/nix/nix.conf
		nix-store --import
		nix-env -p /nix/var/nix/profiles/system --set $0
		printf '%s\n' [Unit] DefaultDependencies=no Before=sysinit.target [Service] Type=oneshot RemainAfterExit=yes \
			ExecStart=/etc/stage-2 [Install] WantedBy=sysinit.target >/etc/systemd/system/stage-2.service
		printf '%s\n' '#!/bin/sh' 'booted=$(grep -o "/nix/store/[^/]*" /proc/cmdline || readlink /boot/default)' \
			'ln -s $booted /run/booted-system' '$booted/activate' >/etc/stage-2
		chmod +x /etc/stage-2
		systemctl enable stage-2
		$0/bin/switch-to-configuration switch
		rm /root/.ssh/authorized_keys /home/*/.ssh/authorized_keys -f
		sync -f /`
	pipeline := `nix-store --export $(nix-store -qR "$0") | ssh -F "$1" box "$2"`
	if result := sshuretest.Run(c.t, c.Command("/bin/sh", "-c", pipeline, first, c.Config, remote.Quote("sh", "-c", script, first))); result.Code != 0 {
		c.t.Fatal(result)
	}
	return first
}

// A line is what the nixos verbs print for a host.
type line struct {
	testbin.Line
	System, Output string
	Changed        bool
	CopiedPaths    int      `json:"copied_paths"`
	CopiedBytes    int      `json:"copied_bytes"`
	OneShot        string   `json:"one_shot"`
	FailedUnits    []string `json:"failed_units"`
}

// sshure runs a verb, and fails the test unless its one host ends with status.
func (c *controller) sshure(status, verb string, args ...string) line {
	c.t.Helper()
	result := testbin.Run(c.t, c.Home, verb, append([]string{"--json"}, args...)...)
	lines := testbin.Decode[line](c.t, result)
	if len(lines) != 1 || lines[0].Status != status || (result.Code == 0) != (status == "ok") {
		c.t.Fatalf("%s %q: want %s: %v", verb, args, status, result)
	}
	return lines[0]
}

func (c *controller) deploy(status, system string, flags ...string) line {
	c.t.Helper()
	return c.sshure(status, "nixos deploy", slices.Concat([]string{"box", "--system", system}, flags)...)
}

// A site is a controller and its one host.
type site struct {
	*controller
	host  *machine.Machine
	first string
}

func newSite(t *testing.T, user string, settings ...string) site {
	t.Helper()
	t.Parallel()
	host := machine.Start(t, machine.Systemd)
	c := newController(t, host.Login)
	return site{c, host, c.install(user, settings...)}
}

const whichSystems = "readlink -f /run/current-system /nix/var/nix/profiles/system /boot/default"

// expect checks the running system, the profile and the boot default, in that order.
func (s site) expect(systems ...string) {
	s.t.Helper()
	if got := strings.Fields(s.host.Run(whichSystems)); !slices.Equal(got, systems) {
		s.t.Fatalf("running, profile and boot default:\n got %q\nwant %q\n%s", got, systems, s.host.Run("cat /var/log/switches"))
	}
}

// whole checks that the host is all on one system, with nothing of a deploy left open.
func (s site) whole(system string) {
	s.t.Helper()
	s.expect(system, system, system)
	s.host.Run(`! ls -d /var/lib/sshure/lock /nix/var/nix/gcroots/sshure-???????????? 2>/dev/null | grep .`)
}

func contains(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("want %q in:\n%s", want, text)
	}
}
