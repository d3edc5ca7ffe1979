package guard_test

import (
	"slices"
	"testing"

	"github.com/sshure/sshure/internal/machine"
	"github.com/sshure/sshure/sshuretest"
)

// The port in this change is never opened, since a firewall rule comes with it.
const movePortBadly = `echo Port 2222 >/etc/ssh/sshd_config.d/port.conf; iptables -A INPUT -p tcp --dport 2222 -j REJECT`

const dropEverything = `printf 'table inet f {\n chain in {\n  type filter hook input priority 0; policy drop\n }\n}\n' >/etc/nftables.conf; nft -f /etc/nftables.conf`

const timedOut = "no new login confirmed"

var faults = []struct {
	name, change string
	flags        []string
	reason       string
}{
	{"bad config", `echo Nonsense yes >>/etc/ssh/sshd_config`, nil, "Nonsense"},
	{"bad config, restarted", `echo Nonsense yes >>/etc/ssh/sshd_config; systemctl restart ssh || true`, nil, "sshd does not start"},
	{"config that refuses us", `echo AllowUsers nobody >>/etc/ssh/sshd_config`, nil, "a new login fails"},
	{"config that refuses us, reloaded", `echo AllowUsers nobody >>/etc/ssh/sshd_config; systemctl reload ssh`, nil, "a new login fails"},
	{"unbindable address", `echo ListenAddress 192.0.2.1 >>/etc/ssh/sshd_config; systemctl reload ssh || true`, nil, "sshd does not start"},
	{"emptied keys", `: >~/.ssh/authorized_keys`, nil, "a new login fails"},
	{"firewall", dropEverything, nil, timedOut},
	{"failed port change", movePortBadly, []string{"--new-port", "2222"}, timedOut},
	{"port change that is not announced", `echo Port 2222 >/etc/ssh/sshd_config.d/port.conf`, nil, timedOut},
	{"hung change", `rm -r ~/.ssh; touch /run/lock/made; sleep 3000`, []string{"--limit", "8s"}, "did not end in time"},
}

// A mishap befalls a guard whose change is made, and whose controller is dead.
var mishaps = []struct {
	name   string
	flags  []string
	happen func(m *machine.Machine, release func())
}{
	{"nothing more", nil, func(_ *machine.Machine, release func()) { release() }},
	{"reboot", nil, func(m *machine.Machine, _ func()) { m.Reboot() }},
	{"hard reset", nil, func(m *machine.Machine, _ func()) { m.Reset() }},
	{"announced reboot", []string{"--reboot"}, func(_ *machine.Machine, release func()) { release() }},
}

func TestHostRecoversFromEachFault(t *testing.T) {
	t.Parallel()
	for i, fault := range faults {
		t.Run(fault.name, func(t *testing.T) {
			t.Parallel()
			m := machine.Start(t, machine.Systemd)
			m.Run("systemctl --quiet enable nftables; echo flush ruleset >/etc/nftables.conf")
			before := snapshot(m)
			recovered := func() {
				t.Helper()
				awaitFinished(t, m)
				m.AwaitSSH("box", "true")
				// iptables leaves its table behind, empty.
				m.Run("nft delete table ip filter 2>/dev/null || true")
				if after := snapshot(m); after != before {
					t.Fatalf("before:\n%s\nafter:\n%s", before, after)
				}
			}
			flags := slices.Concat([]string{"box", "--within", "3s", "--limit", "2m"}, fault.flags)

			// A live controller sees some faults at once, and never waits for their window.
			live := slices.Clone(flags)
			if fault.reason != timedOut {
				live = append(live, "--within", "2m")
			}
			contains(t, guard(t, m, "rolled_back", append(live, "--", fault.change)...).Message, fault.reason)
			recovered()

			for j, mishap := range mishaps {
				if !everything && j != i%len(mishaps) {
					continue
				}
				t.Log("controller killed, then", mishap.name)
				kill, release := hold(t, m, fault.change, slices.Concat(flags, mishap.flags)...)
				kill()
				mishap.happen(m, release)
				recovered()
				guard(t, m, "rolled_back", "box")
			}
		})
	}
}

func TestRecoveryWithoutSystemd(t *testing.T) {
	t.Parallel()
	const unbindable = `echo ListenAddress 192.0.2.1 >>/etc/ssh/sshd_config`
	t.Run("cron", func(t *testing.T) {
		t.Parallel()
		m := machine.Start(t, machine.Cron)
		before := snapshot(m)
		if got := guard(t, m, "rolled_back", "box", "--within", "2s", "--", unbindable); got.Protection != "cron" {
			t.Errorf("protection %q", got.Protection)
		}
		kill, _ := hold(t, m, unbindable, "box")
		kill()
		m.Reset()
		awaitFinished(t, m)
		contains(t, guard(t, m, "rolled_back", "box").Message, "rebooted")
		if after := snapshot(m); after != before {
			t.Errorf("before:\n%s\nafter:\n%s", before, after)
		}
		boot := m.BootID()
		guard(t, m, "ok", "box", "--reboot", "--", "true")
		if m.BootID() == boot {
			t.Error("the host did not reboot")
		}
	})
	t.Run("BusyBox, and nothing at boot", func(t *testing.T) {
		t.Parallel()
		m := machine.Start(t, machine.Bare)
		const install = `cd /usr/local/bin && cat >busybox && chmod +x busybox && ./busybox --install -s . && ln -sf "$PWD/busybox" /bin/sh`
		push := m.Command("/bin/sh", "-c", `ssh -F "$0" box "$1" <"$2"`, m.Config, install, sshuretest.Tools()+"/debian/bin/busybox")
		if result := sshuretest.Run(t, push); result.Code != 0 {
			t.Fatal(result)
		}
		guard(t, m, "rolled_back", "box", "--within", "2s", "--", unbindable+"; chmod 777 .ssh; ln -s / /etc/ssh/new")
		got := guard(t, m, "rolled_back", "box", "--limit", "2s", "--", ": >.ssh/authorized_keys; sleep 3000")
		if got.Protection != "process" || len(got.Warnings) != 1 {
			t.Errorf("protection %q, warnings %q", got.Protection, got.Warnings)
		}
		awaitFinished(t, m)
		contains(t, guard(t, m, "failed", "box", "--reboot", "--", "touch /ran").Message, "neither systemd nor cron")
		m.Run("test ! -e /ran")

		guard(t, m, "ok", "box", "--new-port", "2222", "--", "echo Port 2222 >/etc/ssh/sshd_config.d/port.conf")
		m.AwaitSSH("box", "true")
	})
}

func TestRollbackOnAFullDisk(t *testing.T) {
	t.Parallel()
	m := machine.Start(t, machine.Systemd)
	before := snapshot(m)
	m.Fill()
	contains(t, guard(t, m, "failed", "box", "--", "touch /ran").Message, "not started")
	m.Run("rm /filling")

	kill, release := hold(t, m, "rm -r /etc/ssh/sshd_config ~/.ssh", "box", "--within", "2s")
	kill()
	m.Fill()
	release()
	awaitFinished(t, m)
	if after := snapshot(m); after != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
	m.AwaitSSH("box", "true")
}

func TestBootThatEndsInEmergencyMode(t *testing.T) {
	t.Parallel()
	m := machine.Start(t, machine.Systemd)
	kill, release := hold(t, m, "echo nothing /srv nonsense defaults >>/etc/fstab", "box", "--reboot", "--watch", "/etc/fstab", "--within", "2s", "--limit", "2m")
	kill()
	release()
	awaitFinished(t, m)
	m.AwaitSSH("box", "! grep nonsense /etc/fstab")
}
