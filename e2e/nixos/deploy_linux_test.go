package nixos_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

const (
	failingUnit = `onActivate=systemd-run --unit broken --no-block false; until systemctl -q is-failed broken; do sleep 0.1; done`
	firewall    = `onActivate=iptables -A INPUT -p tcp --dport 22 -j REJECT --reject-with tcp-reset`
)

// A first deploy with a forced reboot, whose system drops the provisioning key.
func TestFirstDeployDropsTheProvisioningKey(t *testing.T) {
	s := newSite(t, "root")
	next := s.build("next")
	boot := s.host.BootID()
	secret := s.WriteFile("secret", "hunter2\x00\r\n")

	got := s.deploy("ok", next, "--force-reboot", "--secret", "db="+secret)
	s.whole(next)
	if s.host.BootID() == boot {
		t.Error("the host did not reboot")
	}
	contains(t, strings.Join(got.Warnings, "\n"), "only failures after systemd starts")
	s.host.Run(`printf 'hunter2\0\r\n' | cmp - /run/keys/db; [ "$(stat -c %a /run/keys/db)" = 600 ]; [ "$(ls -A /run/keys)" = db ]
		! grep -rq hunter2 /nix/store /var/lib/sshure && ! grep -rq first /etc/ssh/authorized_keys.d /root/.ssh`)
	s.sshure("ok", "run", "box", "--", "true")
	s.AwaitSSH("box", "true")

	switches := s.host.Run("cat /var/log/switches")
	if again := s.deploy("ok", next); again.Changed || again.CopiedPaths != 0 || s.host.Run("cat /var/log/switches") != switches {
		t.Errorf("a deploy with nothing to do: %+v", again)
	}

	t.Log("an older generation boots")
	s.host.Run(`ln -sfn "$1" /boot/default`, s.first)
	s.host.Reset()
	s.sshure("ok", "wait", "box")
	s.deploy("ok", next)
	s.whole(next)
}

func TestFailuresAreUndone(t *testing.T) {
	s := newSite(t, "root", "preSwitchCheck=test ! -e /refuse")
	s.host.Run("touch /refuse; mkdir /run/keys; echo old >/run/keys/db")
	secret := s.WriteFile("secret", "new")
	got := s.deploy("rolled_back", s.build("exit-4", failingUnit), "--secret", "db="+secret, "--secret", "more="+secret)
	if got.ExitCode != 4 || fmt.Sprint(got.FailedUnits) != "[broken.service]" {
		t.Errorf("%+v", got)
	}
	s.whole(s.first)
	s.host.Run(`[ "$(ls -A /run/keys)" = db ] && grep old /run/keys/db`)

	s.host.Run("mount -t tmpfs -o size=8k tmpfs /run/keys")
	large := s.WriteFile("large", strings.Repeat("secret", 2000))
	contains(t, s.deploy("failed", s.build("firewall", firewall), "--secret", "large="+large).Message, "sending the secret large")
	s.host.Run(`[ -z "$(ls -A /run/keys)" ] && umount /run/keys`)

	s.deploy("rolled_back", s.build("firewall", firewall), "--within", "2s", "--limit", "2m")
	s.whole(s.first)
	contains(t, s.deploy("rolled_back", s.build("no-loader", "onBootLoader=echo no room in /boot; false")).Message, "no room in /boot")
	s.whole(s.first)
	s.deploy("rolled_back", s.build("firewall", firewall), "--within", "2s", "--force-reboot", "--limit", "2m")
	s.whole(s.first)
	if generations := s.host.Run("ls /nix/var/nix/profiles | grep -c link"); generations != "1" {
		t.Errorf("%s generations are left", generations)
	}
}

func TestDeployUserAndPort(t *testing.T) {
	s := newSite(t, "deploy")
	next := s.build("next", "port=2222")
	deploy := func(status string, flags ...string) line {
		t.Helper()
		return s.sshure(status, "nixos deploy", append([]string{"deploy@box", "--system", next}, flags...)...)
	}
	contains(t, deploy("failed").Message, "--sudo")
	contains(t, deploy("failed", "--sudo").Fix, "--new-port 2222")
	s.whole(s.first)
	deploy("ok", "--sudo", "--new-port", "2222")
	s.whole(next)
	contains(t, s.AwaitSSH("deploy@box", "echo $SSH_CONNECTION"), " 2222")

	s.sshure("ok", "nixos rollback", "deploy@box", "--sudo")
	s.whole(s.first)
	s.AwaitSSH("deploy@box", "true")
	contains(t, s.sshure("failed", "nixos rollback", "deploy@box", "--sudo").Message, "no generation is older")
}

func TestSystemsThatWouldShutUsOut(t *testing.T) {
	s := newSite(t, "root", "declaredOnly=yes")
	switches := s.host.Run("cat /var/log/switches")
	got := s.deploy("failed", s.build("no-keys", "declaredOnly=yes"))
	contains(t, got.Fix, `users.users.root.openssh.authorizedKeys.keys = [ "ssh-ed25519 `)
	contains(t, s.deploy("failed", s.build("no-root", "sshdConfig=PermitRootLogin no")).Fix, "PermitRootLogin")
	contains(t, s.deploy("failed", s.build("home-only"), "--no-adopt").Message, "none of our keys")
	contains(t, s.deploy("failed", s.build("no-sshd", "withoutSshd=yes", "key="+s.declared), "--boot").Fix, "services.openssh.enable")
	if s.host.Run("cat /var/log/switches") != switches {
		t.Error("a system was activated")
	}

	_, key, _ := strings.Cut(got.Fix, `"`)
	key, _, _ = strings.Cut(key, `"`)
	cured := s.build("cured", "declaredOnly=yes", "key="+key)
	s.deploy("ok", cured)
	s.whole(cured)

	t.Log("an sshd that is set up outside the systems is not theirs to drop")
	outside := s.build("outside", "withoutSshd=yes", "key="+key)
	s.deploy("ok", outside, "--copy-only")
	s.host.Run(`cp --remove-destination "$(readlink -f /etc/ssh/sshd_config)" /etc/ssh/sshd_config; ln -sfn "$1" /run/current-system`, outside)
	next := s.build("next", "withoutSshd=yes", "key="+key)
	s.deploy("ok", next, "--boot")
	s.expect(outside, next, next)
}

// The managed key gets in first, and is not the only one that we hold.
func TestAnotherKeyOfOursMayBeTheDeclaredOne(t *testing.T) {
	s := newSite(t, "root")
	s.sshure("ok", "adopt", "box")
	agent, key := sshuretest.NewAgent(t), sshuretest.NewKey(t, sshuretest.Ed25519)
	agent.AddKey(key)
	next := s.build("next", "declaredOnly=yes", "key="+key.Authorized())
	s.deploy("ok", next, "-o", "IdentityAgent="+agent.Socket, "-o", "IdentitiesOnly=no")
	s.whole(next)
}

func TestActions(t *testing.T) {
	s := newSite(t, "root")
	next := s.build("next", "key="+s.declared)

	s.deploy("ok", next, "--test", "--no-adopt")
	s.expect(next, s.first, s.first)
	s.sshure("ok", "nixos rollback", "box")
	s.whole(s.first)
	contains(t, strings.Join(s.deploy("ok", next, "--boot").Warnings, "\n"), "not guarded")
	s.expect(s.first, next, next)
	t.Log("a rollback calls off all that awaits a boot, and goes forward to none of it")
	s.deploy("ok", s.build("later"), "--boot")
	s.sshure("ok", "nixos rollback", "box")
	s.whole(s.first)
	s.deploy("ok", next)
	s.host.Run(`ln -sfn "$1" /run/current-system`, s.first) // as after a boot of the older entry
	s.sshure("ok", "nixos rollback", "box")
	s.whole(s.first)
	s.deploy("ok", next)
	t.Log("it does go forward after a test of the older system")
	s.deploy("ok", s.first, "--test")
	s.sshure("ok", "nixos rollback", "box")
	s.whole(next)

	newInit := s.build("new-init", "init=systemd 3")
	s.deploy("ok", newInit, "--copy-only")
	s.host.Run(`nix-store --gc && test -e "$1"`, newInit)
	contains(t, s.deploy("rolled_back", newInit).Message, "--allow-reboot")
	s.whole(next)
	inhibited := s.build("inhibited", `preSwitchCheck=[ $NIXOS_ACTION = boot ] || ! echo There are changes to critical components of the system:`)
	contains(t, s.deploy("rolled_back", inhibited).Message, "--allow-reboot")
	s.deploy("ok", newInit, "--allow-reboot")
	s.whole(newInit)
}

func TestFlakesAndBadInput(t *testing.T) {
	s := newSite(t, "root")
	for _, name := range []string{"system.nix", "switch-to-configuration"} {
		text, err := os.ReadFile("testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		s.WriteFile("flake/"+name, string(text))
	}
	flake := filepath.Dir(s.WriteFile("flake/flake.nix", `{ outputs = _: { nixosConfigurations = {
		box.config.system.build.toplevel = import ./system.nix { name = "box"; };
		"other.example".config.system.build.toplevel = import ./system.nix { name = "other"; };
		broken.config.system.build.toplevel = import ./system.nix { name = "broken"; megabytes = "nonsense"; };
	}; }; }`))
	payload := strings.TrimSpace(sshuretest.Run(t, s.Command("nix-store", "--add", flake)).Stdout)
	for _, args := range [][]string{
		{}, {"--flake", flake, "--system", s.first}, {"--flake", flake + "#broken"}, {"--flake", flake + "#absent"}, {"broken", "--flake", flake},
		{"--system", payload}, {"--system", s.first + "/bin"}, {"--system", "/etc"}, {"--system", "/nix/store/00000000000000000000000000000000-gone"},
		{"--system", s.first, "--test", "--boot"}, {"--system", s.first, "--secret", "../x=" + s.Config}, {"--system", s.first, "--secret", "x=/nonexistent"},
	} {
		if result := testbin.Run(t, s.Home, "nixos deploy", append([]string{"box"}, args...)...); result.Code != 2 {
			t.Errorf("%q: %v", args, result)
		}
	}
	s.host.Run("test ! -e /root/.ssh/authorized_keys")

	contains(t, s.sshure("ok", "nixos deploy", "box", "--flake", flake+"#other.example", "--build-only").System, "nixos-system-other")
	for _, built := range testbin.Decode[line](t, testbin.OK(t, s.Home, "nixos deploy", "box", "root@other.example", "root@box", "--flake", flake, "--build-only", "--json")) {
		contains(t, built.Host, built.System[strings.LastIndex(built.System, "-")+1:])
	}
	got := s.sshure("ok", "nixos deploy", "root@box", "--flake", flake)
	contains(t, got.System, "nixos-system-box")
	s.whole(got.System)
}

// NixOps installed its key and then stopped offering it.
func TestImportRescuesAHost(t *testing.T) {
	s := newSite(t, "root")
	key := sshuretest.NewKey(t, sshuretest.Ed25519)
	s.host.Run(`echo "$1" >/etc/ssh/authorized_keys.d/root`, key.Authorized())
	s.sshure("unreachable", "run", "box", "--", "true")

	private, err := os.ReadFile(key.Path)
	if err != nil {
		t.Fatal(err)
	}
	pem, _ := json.Marshal(string(private))
	export := s.WriteFile("export.json", fmt.Sprintf(`{"6f1c": {"name": "demo", "resources": {"web": {
		"type": "none", "targetHost": %q, "targetPort": "22", "none.sshPrivateKey": %s}}}}`, s.host.Address, pem))
	s.sshure("ok", "nixos import", export)
	s.sshure("ok", "nixos import", export)
	s.AwaitSSH("-o", "IdentitiesOnly=yes", "web", "true")

	next := s.build("next")
	s.sshure("ok", "nixos deploy", "web", "--system", next)
	s.whole(next)
	s.sshure("ok", "run", "web", "--", "true")
}
