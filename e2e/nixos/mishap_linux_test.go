package nixos_test

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

const (
	// pause waits, the first time, until the test lets it go on.
	pause = `[ -e /paused ] || { touch /paused; sync -f /; until [ -e /go ]; do sleep 0.1; done; }`
	// pausedImport does so in the middle of a large path.
	pausedImport = `[ "$1" != --serve ] || { { dd bs=64k count=16 iflag=fullblock status=none; ` + pause + `; cat; } | /bin/nix-store "$@"; exit; }`
)

// pauseIn runs script before each run of one of the host's programs.
func (s site) pauseIn(program, script string) {
	s.t.Helper()
	s.host.Run(`printf '#!/bin/sh\n%s\nexec /bin/%s "$@"\n' "$2" "$1" >"/usr/local/bin/$1"; chmod +x "/usr/local/bin/$1"`, program, script)
}

// start starts a deploy, and returns a way to kill it once the host has paused.
func (s site) start(system string, flags ...string) (kill func()) {
	s.t.Helper()
	kill = sshuretest.Background(s.t, testbin.Command(s.t, s.Home, "nixos deploy", append(flags, "box", "--system", system, "--limit", "3m")...))
	s.host.Await("test -e /paused")
	return kill
}

// At each step the controller is killed, and the second time the host is reset too.
func TestMishapsBeforeTheActivation(t *testing.T) {
	s := newSite(t, "root")
	secret := "--secret=db=" + s.Config
	var next string
	for i, step := range []struct{ program, script string }{
		{"sync", pause}, // adopting
		{"nix-store", pausedImport},
		{"cat", `[ "$(readlink /proc/$$/fd/1 | grep -c ^/run/keys/)" = 0 ] || ` + pause},
	} {
		for _, reset := range []bool{false, true} {
			next = s.build(fmt.Sprint("next-", i, "-", reset), "megabytes=2")
			s.pauseIn(step.program, step.script)
			s.start(next, secret)()
			if reset {
				s.host.Reset()
			}
			s.host.Run(`touch /go; rm "/usr/local/bin/$1"`, step.program)
			s.AwaitSSH("box", "test ! -e /run/keys/db")
			s.whole(s.first)
			s.host.Await(`! grep -lsa '/usr/local/bi[n]/' /proc/[0-9]*/cmdline && rm /paused /go`)
		}
	}
	s.deploy("ok", next, secret)
	s.whole(next)
	s.host.Run(`nix-store --verify --check-contents; [ "$(ls -A /run/keys)" = db ]`)
}

func TestPathsThatAPowerCutEmptiedAreCopiedAgain(t *testing.T) {
	s := newSite(t, "root")
	next := s.build("next", "megabytes=1")
	s.deploy("ok", next, "--copy-only")
	s.host.Run(`: >"$1/payload"`, next)
	// The rest of a large closure never came, and its names exceed one argument.
	s.host.Run(`for list in /nix/var/nix/sshure-unsynced-*; do seq -f '/nix/store/%032g-never-came' 3000 >>"$list"; done; sync -f /`)
	s.host.Reset()
	s.host.AwaitBoot()
	if got := s.deploy("ok", next); got.CopiedPaths != 2 {
		t.Errorf("want the payload and the system that refers to it: %+v", got)
	}
	s.host.Run(`nix-store --verify --check-contents; ! ls /nix/var/nix | grep sshure`)
}

func TestMishapsLeaveAWholeSystem(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, setting string
		// program is one of the host's to pause in, where the system has no hook.
		program, script string
		flags           []string
		stays           bool
	}{
		{name: "recording the old system", program: "ln", script: `case $* in *gcroots*/running) ` + pause + `;; esac`},
		{name: "activation", setting: "onActivate=" + pause},
		{name: "proof", setting: "onActivate=mkdir -p /root/.ssh; echo 'touch /paused; until [ -e /go ]; do sleep 0.1; done' >/root/.ssh/rc"},
		{name: "setting the profile", program: "nix-env", script: pause, stays: true},
		{name: "commit", setting: "onBootLoader=" + pause, stays: true},
		{name: "undo", setting: "onActivate=touch /failed; false", program: "systemctl", script: `[ "$1" != reset-failed ] || ! rm /failed 2>/dev/null || ` + pause},
		{name: "boot loader before a reboot", setting: "onBootLoader=" + pause, flags: []string{"--force-reboot"}},
		{name: "first boot", setting: "onActivate=" + pause, flags: []string{"--force-reboot"}},
		{name: "commit after a reboot", setting: `onBootLoader=[ "$(readlink /run/booted-system)" != "${0%/*}" ] || ` + pause, flags: []string{"--force-reboot"}, stays: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newSite(t, "root")
			if c.program != "" {
				s.pauseIn(c.program, c.script)
			}
			want := s.first
			for _, reset := range []bool{false, true} {
				next := s.build(fmt.Sprint("next-", reset), cmp.Or(c.setting, "onActivate=:"))
				window := map[bool]string{true: "1m", false: "2s"}[c.stays]
				s.start(next, append(c.flags, "--within", window)...)()
				if reset {
					s.host.Reset()
				}
				s.host.Await("touch /go; test -e /var/lib/sshure/last/finished")
				if c.stays {
					want = next
				}
				s.whole(want)
				s.AwaitSSH("box", "rm -f /paused /go .ssh/rc")
			}
		})
	}
}

func TestRootInMemory(t *testing.T) {
	s := newSite(t, "root")
	s.host.WipeRoot()
	keyless, next := s.build("keyless"), s.build("next", "key="+s.declared)
	// Adopting works, and its key would be gone after a boot.
	contains(t, s.deploy("failed", keyless, "--dry-run").Fix, "authorizedKeys")
	contains(t, s.deploy("failed", keyless).Fix, "authorizedKeys")
	s.host.Run("test -s /root/.ssh/authorized_keys")
	// No guard would be there after a boot.
	boot := s.host.BootID()
	contains(t, s.deploy("failed", next, "--force-reboot").Message, "reboot")
	if s.whole(s.first); s.host.BootID() != boot {
		t.Error("the host rebooted")
	}

	s.deploy("ok", next)
	s.host.Reset()
	s.AwaitSSH("box", "test ! -e .ssh/authorized_keys")
	s.whole(next)
	s.sshure("ok", "run", "box", "--", "true")
}
