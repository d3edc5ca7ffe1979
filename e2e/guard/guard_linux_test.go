package guard_test

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/machine"
	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

func TestGoodChangesStay(t *testing.T) {
	t.Parallel()
	m := machine.Start(t, machine.Systemd)

	script := m.WriteFile("change", "\ufeff#!/bin/bash\r\n[[ $1 ]] && printf '%s|' \"$@\" \"$PWD\"\r\necho warned >&2\r\necho MaxAuthTries 9 >>/etc/ssh/sshd_config\r\n")
	got := guard(t, m, "ok", "deploy@box", "--sudo", "--script", script, "--check", "sshd -T | grep 'maxauthtries 9'", "--", "it's", "$(a b)")
	if got.Stdout != "it's|$(a b)|/home/deploy|" || got.Stderr != "warned\n" || got.Protection != "systemd" || !got.Committed || got.Warnings != nil {
		t.Errorf("%+v", got)
	}
	awaitFinished(t, m)
	if again := guard(t, m, "ok", "box"); again.ID != got.ID {
		t.Errorf("the verdict is that of %s, want %s", again.ID, got.ID)
	}

	guard(t, m, "ok", "box", "--new-port", "2222", "--", "echo Port 2222 >/etc/ssh/sshd_config.d/port.conf; setsid sleep 4000 &")
	m.Run("pgrep -f 'sleep 4[0]00'")
	contains(t, m.AwaitSSH("box", "echo $SSH_CONNECTION"), m.Address+" 2222")

	boot := m.BootID()
	guard(t, m, "ok", "box", "--reboot", "--", "touch /etc/kept")
	if m.BootID() == boot {
		t.Error("the host did not reboot")
	}
	awaitFinished(t, m)

	guard(t, m, "ok", "box", "--within", "20s", "--new-address", m.Spare, "--", "ip address flush dev eth0; ip address add "+m.Spare+"/24 dev eth0")
	contains(t, m.AwaitSSH("box", "ls /etc/kept && echo $SSH_CONNECTION"), m.Spare+" 2222")
	testbin.OK(t, m.Home, "wait", "box")
}

func TestPlainSSHFollowsAHostThatMovesWithoutAGuard(t *testing.T) {
	t.Parallel()
	m := machine.Start(t, machine.Systemd)
	const move = "echo Port $1 >/etc/ssh/sshd_config.d/port.conf; systemctl restart ssh"
	reaches := func(port string) {
		t.Helper()
		contains(t, m.AwaitSSH("box", "echo $SSH_CONNECTION."), m.Address+" "+port+".")
	}
	guard(t, m, "ok", "box", "--new-port", "2222", "--", "echo Port 2222 >/etc/ssh/sshd_config.d/port.conf")

	m.Run(move, "22")
	contains(t, testbin.OK(t, m.Home, "run", "--json", "box", "--", "true").Stdout, "sshure guard box")
	testbin.OK(t, m.Home, "adopt", "--retire", "--yes", "box")
	reaches("22")

	m.Run(move, "2222")
	guard(t, m, "ok", "box")
	reaches("2222")

	// A flag sends one login elsewhere, and an edit of the config all of them.
	m.Run("echo Port 2200 >>/etc/ssh/sshd_config.d/port.conf; systemctl restart ssh")
	guard(t, m, "ok", "box", "-p", "2200", "--accept-new")
	reaches("2222")
	m.Run(move, "2200")
	m.Prepend("Include "+m.State+"/ssh_config", "Host box", "Port 2200", "Host *")
	guard(t, m, "ok", "box")
	reaches("2200")
}

func TestSocketActivation(t *testing.T) {
	t.Parallel()
	m := machine.Start(t, machine.Systemd)
	m.Run("systemctl disable --now ssh.service; systemctl enable --now ssh.socket")
	listen := func(port string) string {
		return `mkdir -p /etc/systemd/system/ssh.socket.d; printf '[Socket]\nListenStream=\nListenStream=` + port + `\n' >/etc/systemd/system/ssh.socket.d/port.conf`
	}
	guard(t, m, "rolled_back", "box", "--within", "2s", "--", listen("2222"))
	guard(t, m, "ok", "box", "--new-port", "2222", "--", listen("2222"))
	contains(t, m.AwaitSSH("box", "echo $SSH_CONNECTION"), " 2222")

	const toService = "echo Port 2223 >/etc/ssh/sshd_config.d/port.conf; systemctl disable --now ssh.socket; systemctl enable ssh.service; systemctl restart ssh.service"
	guard(t, m, "ok", "box", "--new-port", "2223", "--", toService)
	guard(t, m, "rolled_back", "box", "--", "systemctl disable --now ssh.service; systemctl enable --now ssh.socket; false")
	contains(t, m.AwaitSSH("box", "systemctl is-enabled ssh.socket ssh.service; echo $SSH_CONNECTION"), "disabled\nenabled")
}

func TestWatchUndoAndCheck(t *testing.T) {
	t.Parallel()
	m := machine.Start(t, machine.Systemd)
	m.Run(`mkdir -p '/srv/a b/sub' /srv/real; cd '/srv/a b'; echo 1 >one; echo 2 >sub/.two; ln -s one link; chown plain one
		echo old >/srv/real/file; ln -s real/file /srv/link`)
	tree := func() string { return m.Run(`find /srv -printf '%p %y %m %u %l\n' -type f -exec cat {} ';' | sort`) }
	before := tree()
	const wreck = `cd '/srv/a b'; rm -r sub link; echo x >sub; ln -s /srv link; echo x >one; chmod 700 . one; mkdir new; echo x >/srv/link; touch /srv/absent`
	watch := []string{"box", "--watch", "/srv/a b", "--watch", "/srv/link", "--watch", "/srv/absent", "--undo", "cat /srv/link >>/undone"}

	got := guard(t, m, "rolled_back", append(watch, "--", wreck+"; echo sorry >&2; exit 3")...)
	if got.ExitCode != 3 || got.Stderr != "sorry\n" {
		t.Errorf("%+v", got)
	}
	got = guard(t, m, "rolled_back", append(watch, "--within", "12s", "--check", "echo unwell; false", "--", wreck)...)
	contains(t, got.Message, "unwell")
	if after, undone := tree(), m.Run("cat /undone"); after != before || undone != "old\nold" {
		t.Errorf("before:\n%s\nafter:\n%s\nundo saw %q", before, after, undone)
	}

	guard(t, m, "ok", "box", "--check", "test -e /run/second || ! touch /run/second", "--", "true")
	contains(t, guard(t, m, "failed", "box", "--undo", "echo broken; false", "--", "false").Message, "the undo command failed: broken")
	mountOver := "echo x >/run/x; mount --bind -o ro /run/x /srv/real/file; false"
	contains(t, guard(t, m, "failed", "box", "--watch", "/srv/real", "--", mountOver).Message, "/srv/real could not be put back")
	contains(t, guard(t, m, "failed", "box", "--watch", "/var", "--", "true").Message, "the guard's own files")
}

func TestRollbackInAnotherAccountsFolder(t *testing.T) {
	t.Parallel()
	m := machine.Start(t, machine.Systemd)
	m.Run("mkdir /srv/app; cd /srv/app; echo old | tee file >mounted; chown -R plain .; mount --bind mounted mounted; echo kept >/opt/other")
	// This rm stands for an owner who makes the link again each time that it is removed.
	m.Run(`printf '%s\n' '#!/bin/sh' '/bin/rm "$@"; for f; do case $f in *.sshure-*) ln -s /opt/other "$f"; esac; done' >/usr/local/bin/rm; chmod +x /usr/local/bin/rm`)
	const change = "cd /srv/app; echo new >file; ln -s /opt/other .sshure-$(readlink /var/lib/sshure/lock); false"
	guard(t, m, "rolled_back", "box", "--watch", "/srv/app/file", "--watch", "/etc/systemd", "--undo", "ls /etc/systemd/system.control/sshure-guard-*", "--", change)
	guard(t, m, "rolled_back", "box", "--watch", "/srv/app/mounted", "--", "echo new >/srv/app/mounted; false")
	if got := m.Run("cat /opt/other /srv/app/file /srv/app/mounted; stat -c %U /opt/other"); got != "kept\nold\nold\nroot" {
		t.Errorf("after the rollbacks: %q", got)
	}
}

func TestLossesBeyondTheKeyFile(t *testing.T) {
	t.Parallel()
	m := machine.Start(t, machine.Systemd)
	before := snapshot(m)
	for _, change := range []string{
		"chmod 777 /home/deploy",
		"rm /etc/ssh/ssh_host_*; ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/ssh_host_ed25519_key",
		"rm /etc/sudoers.d/deploy",
		"usermod --expiredate 1 --shell /usr/sbin/nologin deploy",
		"systemctl disable --now ssh; systemctl mask ssh",
	} {
		guard(t, m, "rolled_back", "deploy@box", "--sudo", "--within", "2s", "--", change)
		m.AwaitSSH("deploy@box", "sudo -n systemctl is-enabled ssh")
	}
	if after := snapshot(m); after != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}

	guard(t, m, "rolled_back", "deploy@box", "--sudo", "--", "mv .ssh old; ln -s /opt .ssh; touch /etc/nologin; false")
	m.Run(`[ "$(stat -c %U:%a /opt)" = root:755 ] && [ -z "$(ls -A /opt)" ] && [ ! -e /etc/nologin ]`)
	guard(t, m, "rolled_back", "box", "--", "useradd daemon2; false")
	m.Run("id daemon2")

	m.Run("echo Nonsense yes >>/etc/ssh/sshd_config")
	contains(t, guard(t, m, "failed", "box", "--", "true").Message, "nothing safe to go back to")
}

func TestNetworkIsPutBack(t *testing.T) {
	t.Parallel()
	m := machine.Start(t, machine.Systemd)
	const network = "ip -4 -brief address show eth0; ip route"
	before := m.Run(network)
	for _, change := range []string{"ip link set eth0 down; ip address flush dev eth0", "ip route add blackhole $(ip route | grep -oP 'via \\K\\S+')"} {
		guard(t, m, "rolled_back", "box", "--within", "1s", "--", change)
		if after := m.Run(network); after != before {
			t.Fatalf("before:\n%s\nafter:\n%s", before, after)
		}
	}
}

func TestChangeThatInstallsTheFirewall(t *testing.T) {
	t.Parallel()
	m := machine.Start(t, machine.Systemd)
	m.Run("mkdir /opt/away; mv /usr/sbin/nft /usr/sbin/ip*tables* /opt/away; rm /etc/nftables.conf")
	guard(t, m, "rolled_back", "box", "--within", "1s", "--", "mv /opt/away/* /usr/sbin; systemctl enable nftables; "+dropEverything)
	m.Run(`! systemctl is-enabled nftables && [ -z "$(nft list ruleset)" ]`)
}

func TestRollbackThatLeavesUsOutSaysSo(t *testing.T) {
	t.Parallel()
	m := machine.Start(t, machine.Systemd)
	got := guard(t, m, "failed", "box", "--", "rm /usr/lib/*/security/pam_permit.so")
	contains(t, got.Message, "a new login still fails")
}

func TestWithoutRoot(t *testing.T) {
	t.Parallel()
	m := machine.Start(t, machine.Systemd)
	got := guard(t, m, "rolled_back", "plain@box", "--within", "2s", "--", ": >.ssh/authorized_keys")
	contains(t, strings.Join(got.Warnings, "\n"), "--sudo")
	awaitFinished(t, m)
	guard(t, m, "ok", "plain@box", "--", "true")

	// What sudo changed could not be put back.
	guard(t, m, "rolled_back", "deploy@box", "--", "sudo touch /ran")
	m.Run("test ! -e /ran")
	contains(t, guard(t, m, "failed", "deploy@box", "--sudo").Message, "leave out --sudo")

	m.Run("echo KillUserProcesses=yes >>/etc/systemd/logind.conf; systemctl restart systemd-logind")
	contains(t, guard(t, m, "failed", "plain@box", "--", "true").Message, "needs root")
	kill, release := hold(t, m, ": >/home/deploy/.ssh/authorized_keys", "deploy@box", "--sudo", "--within", "1s")
	kill()
	release()
	m.AwaitSSH("deploy@box", "true")
}

func TestOneChangeAtATime(t *testing.T) {
	t.Parallel()
	m := machine.Start(t, machine.Systemd)
	kill, release := hold(t, m, "echo Port 22 >/etc/ssh/sshd_config.d/new.conf", "box", "--within", "1s", "--limit", "5m")
	for _, args := range [][]string{
		{"guard", "box", "--", "touch /ran"},
		{"guard", "plain@box", "--", "touch ran"},
		{"guard", "box", "--dry-run", "--", "true"},
		{"reboot", "box"},
		{"adopt", "plain@box"},
	} {
		hosts, result := testbin.JSON(t, m.Home, args[0], args[1:]...)
		if got := hosts[args[1]]; got.Status != "failed" || !strings.Contains(got.Message, "still open") {
			t.Errorf("%q: %v", args, result)
		}
	}
	m.Run("test ! -e /ran && test ! -e /home/plain/ran")

	// Even with the watcher dead, the clock refuses a late commit.
	kill()
	m.Run(`systemctl stop "sshure-guard-$(readlink /var/lib/sshure/last)-watch"`)
	release()
	m.Await(`read -r _ deadline phase </var/lib/sshure/last/clock; [ $phase = window ] && [ $deadline -le $(cut -d. -f1 /proc/uptime) ]`)
	contains(t, m.Run("sh /var/lib/sshure/last/guard.sh commit"), "verdict rollback:window")
	awaitFinished(t, m)
	m.Run("test ! -e /etc/ssh/sshd_config.d/new.conf")
	contains(t, strings.Join(guard(t, m, "ok", "box", "--", "true").Warnings, "\n"), "was rolled back")
}

func TestControllerDiesAfterTheCommit(t *testing.T) {
	t.Parallel()
	m := machine.Start(t, machine.Systemd)
	kill, release := hold(t, m, "echo Port 2222 >/etc/ssh/sshd_config.d/port.conf", "box", "--new-port", "2222")
	kill()
	release()
	m.Await("sh /var/lib/sshure/last/guard.sh commit | grep 'verdict commit'")
	guard(t, m, "ok", "box")
	m.AwaitSSH("box", "true")
}

func TestInterrupt(t *testing.T) {
	t.Parallel()
	m := machine.Start(t, machine.Systemd)
	var out bytes.Buffer
	cmd := testbin.Command(t, m.Home, "guard", "box", "--json", "--", "rm .ssh/authorized_keys; sleep 3000")
	cmd.Stdout = &out
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	m.Await("test ! -e /root/.ssh/authorized_keys")
	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); err == nil {
		t.Error("an interrupted guard exited 0")
	}
	// On a slow computer the rollback outlasts the controller's wait for it.
	if !strings.Contains(out.String(), `"status":"rolled_back"`) {
		contains(t, out.String(), "run `sshure guard box`")
	}
	awaitFinished(t, m)
	m.AwaitSSH("box", "true")
}

func TestDryRunAndBadUsage(t *testing.T) {
	t.Parallel()
	m := machine.Start(t, machine.Systemd)
	contains(t, testbin.OK(t, m.Home, "guard", "box", "--dry-run", "--", "touch /ran").Stdout, "/root/.ssh/authorized_keys")
	for _, args := range [][]string{
		{"--"}, {"--reboot"}, {"--within", "0s", "--", "true"}, {"--within", "-1s", "--", "true"},
		{"--new-port", "0", "--", "true"}, {"--new-port", "70000", "--", "true"}, {"--new-address", "-oProxyCommand=x", "--", "true"},
		{"--watch", "etc", "--", "true"}, {"--script", "/nonexistent"},
	} {
		if result := testbin.Run(t, m.Home, "guard", append([]string{"box"}, args...)...); result.Code != 2 {
			t.Errorf("%q: %v", args, result)
		}
	}
	contains(t, guard(t, m, "failed", "box").Message, "remembers no guard")
	m.Run("test ! -e /ran && test ! -e /var/lib/sshure")
}

func TestRollingChangeStopsAtAFailure(t *testing.T) {
	t.Parallel()
	m := machine.Start(t, machine.Systemd)
	hosts, result := testbin.JSON(t, m.Home, "guard", "box", "deploy@box", "plain@box", "--batch", "1", "--", `[ "$USER" = root ]`)
	if hosts["box"].Status != "ok" || hosts["deploy@box"].Status != "rolled_back" || hosts["plain@box"].Status != "skipped" {
		t.Error(result)
	}
}

func TestRebootAndWait(t *testing.T) {
	t.Parallel()
	m := machine.Start(t, machine.Systemd)
	boot := m.BootID()
	testbin.OK(t, m.Home, "reboot", "box", "--dry-run")
	hosts, _ := testbin.JSON(t, m.Home, "reboot", "plain@box")
	contains(t, hosts["plain@box"].Message, "--sudo")
	if m.BootID() != boot {
		t.Fatal("the host rebooted")
	}
	testbin.OK(t, m.Home, "reboot", "deploy@box", "--sudo")
	if m.BootID() == boot {
		t.Error("the host did not reboot")
	}

	m.Run("systemctl stop ssh; mv /root/.ssh /root/later")
	if hosts, result := testbin.JSON(t, m.Home, "wait", "box", "--timeout", "2s"); hosts["box"].Cause != "connection_refused" {
		t.Error(result)
	}
	done := make(chan sshuretest.Result)
	go func() { done <- testbin.Run(t, m.Home, "wait", "box") }()
	m.Run("systemctl start ssh")
	m.Await("journalctl -u ssh | grep 'authenticating user root'")
	m.Run("mv /root/later /root/.ssh")
	if result := <-done; result.Code != 0 {
		t.Error(result)
	}
}
