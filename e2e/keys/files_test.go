package keys

import (
	"strings"
	"testing"

	"github.com/sshure/sshure/sshuretest"
)

const anySudo = "ALL=(ALL) NOPASSWD: ALL"

func sudoer(t *testing.T) sshuretest.Account {
	return sshuretest.Account{Name: "alice", Keys: []*sshuretest.Key{newKey(t)}, Sudo: anySudo}
}

// standIn puts a script in the place of one of the host's programs, which it can
// run as $real.
func (s site) standIn(program, script string) {
	s.Helper()
	real := strings.TrimSpace(s.host.Run(`command -v "$1"`, program))
	s.host.Run(`cp "$1" "$1.real"; rm "$1"; printf '%s\n' '#!/bin/sh' "real=$1.real" "$2" >"$1"; chmod 755 "$1"`, real, script)
}

func TestKeyFilesThatSSHDReallyReads(t *testing.T) {
	s := newSite(t, sshuretest.Config{
		Accounts: []sshuretest.Account{sudoer(t)},
		Lines:    []string{"Match User alice", `AuthorizedKeysFile /etc/ssh/keys/%u "%h/my keys"`},
		Setup:    `cd /home/alice; mkdir /etc/ssh/keys; install -m 644 .ssh/authorized_keys /etc/ssh/keys/alice; cp -p .ssh/authorized_keys "my keys"`,
	})
	s.fails(1, "/etc/ssh/keys/alice is read-only", "adopt", "--retire", "web")
	s.says(strings.Join(s.record().Unfinished, ""), "sshure adopt --retire web")
	s.ok("adopt", "--retire", "--sudo", "web")
	s.fileIs("/etc/ssh/keys/alice", "")
	s.fileIs("/home/alice/my keys", s.line())
	s.fileIs(keyFile, s.host.Key.Authorized())
	s.says(s.host.Run("stat -c '%a %U' /etc/ssh/keys/alice /home/alice/my*"), "644 root\n600 alice\n")
}

func TestHomeIsPreferredToAFolderThatGetsRegenerated(t *testing.T) {
	s := newSite(t, sshuretest.Config{
		Lines: []string{"AuthorizedKeysFile /etc/ssh/authorized_keys.d/%u .ssh/authorized_keys"},
		Setup: "mkdir /etc/ssh/authorized_keys.d; mv " + keyFile + " /etc/ssh/authorized_keys.d/alice",
	})
	s.ok("adopt", "web")
	s.fileIs(keyFile, s.line())
}

func TestWildcardInAuthorizedKeysFile(t *testing.T) {
	s := newSite(t, sshuretest.Config{
		Daemon: sshuretest.OpenSSH105,
		Lines:  []string{"AuthorizedKeysFile .ssh/keys.d/*"},
		Setup:  "cd /home/alice/.ssh; install -d -o alice keys.d; cp -p authorized_keys keys.d/a; mv authorized_keys keys.d/b",
	})
	s.ok("adopt", "--retire", "web")
	s.fileIs("/home/alice/.ssh/keys.d/a", s.line())
	s.fileIs("/home/alice/.ssh/keys.d/b", "")
}

func TestHostWithBusyBoxAndNoCksum(t *testing.T) {
	s := newSite(t, sshuretest.Config{Setup: `cd /usr/bin; busybox=$(command -v busybox); rm cksum
for tool in sh cat cp ln ls mkdir mv readlink rm sha256sum sync tr; do "$busybox" ln -sf "$busybox" $tool; done`})
	s.ok("adopt", "--retire", "web")
	s.fileIs(keyFile, s.line())
}

func TestFileThatCannotBeRenamedOver(t *testing.T) {
	for name, setup := range map[string]string{
		"mounted":          "cp -p $f /home/alice/source; mount --bind /home/alice/source $f",
		"in root's folder": "chown root /home/alice/.ssh; chmod 755 /home/alice/.ssh",
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, sshuretest.Config{Setup: "f=" + keyFile + "; " + setup})
			s.ok("adopt", "--retire", "web")
			s.fileIs(keyFile, s.line())
		})
	}
}

func TestHostIsLeftAsItWas(t *testing.T) {
	const onTmpfs = "cd /home/alice; cp -a .ssh old; mount -t tmpfs -o size=16k,mode=700,uid=$(id -u alice) none .ssh; cp -a old/* .ssh; "
	for want, config := range map[string]sshuretest.Config{
		"is read-only":                  {Setup: "chmod 400 " + keyFile},
		"authorized_keys is read-onl":   {Setup: onTmpfs + "mount -o remount,ro /home/alice/.ssh"},
		"No space left":                 {Setup: onTmpfs + "cat /dev/zero >.ssh/filler || :"},
		"guard g1 is still open":        {Setup: "mkdir -p /var/lib/sshure/g1; ln -s g1 /var/lib/sshure/lock"},
		"AuthorizedKeysFile names none": {Lines: []string{"AuthorizedKeysFile none", "AuthorizedKeysCommand /bin/cat " + keyFile, "AuthorizedKeysCommandUser root"}},
		"declared in the Nix": {
			Lines: []string{"AuthorizedKeysFile /etc/ssh/authorized_keys.d/%u"},
			Setup: "touch /etc/NIXOS; mkdir /etc/ssh/authorized_keys.d; ln -s " + keyFile + " /etc/ssh/authorized_keys.d/alice",
		},
		// ssh -i new would pass this proof, through the key in the config.
		"does not log in": {
			Lines: []string{"AuthorizedKeysFile /etc/ssh/hidden"},
			Setup: "install -m 644 " + keyFile + " /etc/ssh/hidden; chmod 600 /etc/ssh/sshd_config",
		},
	} {
		t.Run(want, func(t *testing.T) {
			config.Accounts = []sshuretest.Account{{Name: "alice", Keys: []*sshuretest.Key{newKey(t)}}}
			config.Setup = "truncate -s -1 " + keyFile + "; " + config.Setup
			s := newSite(t, config, "PubkeyAcceptedAlgorithms ssh-ed25519")
			const snapshot = "cd /home/alice; find . | sort; cksum " + keyFile
			before := s.host.Run(snapshot)
			s.fails(1, want, "adopt", "--retire", "web")
			if after := s.host.Run(snapshot); after != before {
				t.Errorf("before:\n%safter:\n%s", before, after)
			}
			s.sshGetsIn("web")
		})
	}
}

func TestForcedCommandIsNoProof(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	s.standIn("mv", `sed -i 's/^\(.* sshure\)$/command="true" \1/' new; exec $real "$@"`)
	s.fails(1, "forced_command", "adopt", "--retire", "web")
	s.fileIs(keyFile, s.host.Key.Authorized())
}

func TestOldLinesComeBackIfTheSecondProofFails(t *testing.T) {
	s := newSite(t, sshuretest.Config{Lines: []string{"RevokedKeys /home/alice/revoked"}, Setup: "install -o alice /dev/null /home/alice/revoked"})
	s.ok("adopt", "web")
	before := s.host.ReadFile(keyFile)
	s.standIn("mv", `grep sshure new >/home/alice/revoked; exec $real "$@"`)
	s.fails(1, "old lines are back", "adopt", "--retire", "web")
	s.fileIs(keyFile, before)
	s.sshGetsIn("web")
}

func TestAnotherEditorsLineSurvives(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	theirs := newKey(t).Authorized()
	s.host.WriteFile("/home/alice/theirs", theirs, 0o644)
	s.standIn("sync", `cd; if [ -e theirs ]; then cat theirs >>`+keyFile+`; rm -f theirs; fi`)
	s.ok("adopt", "--retire", "web")
	s.fileIs(keyFile, theirs+s.line())
}

func TestEditIsSyncedAroundItsRename(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	for _, program := range []string{"sync", "mv"} {
		s.standIn(program, `echo `+program+` "$@" >>/home/alice/calls; exec $real "$@"`)
	}
	s.ok("adopt", "web")
	s.fileIs("/home/alice/calls", "sync new\nmv -f -- new ../authorized_keys\nsync /home/alice/.ssh/\n")
}

func TestEditThatDiedLeavesNoLock(t *testing.T) {
	s := newSite(t, sshuretest.Config{Setup: "cd /home/alice; install -d -o alice .ssh/.sshure-edit; touch .ssh/.sshure-edit/new; ln -s 99999 .sshure-lock"})
	s.ok("adopt", "web")
	if left := s.host.Run("find /home/alice -name '.sshure*'"); left != "" {
		t.Errorf("left on the host: %s", left)
	}
}
