package keys

import (
	"testing"

	"github.com/sshure/sshure/sshuretest"
)

func TestLifeOfAKey(t *testing.T) {
	for _, daemon := range []sshuretest.Daemon{sshuretest.OpenSSH, sshuretest.OpenSSH87, sshuretest.OpenSSH105, sshuretest.Dropbear} {
		t.Run(daemon.String(), func(t *testing.T) {
			s := newSite(t, sshuretest.Config{Daemon: daemon})
			bootstrap := s.host.ReadFile(keyFile)
			s.ok("adopt", "web")
			first := s.record().Keys[0]
			s.fileIs(keyFile, bootstrap+s.line())
			s.says(s.ok("adopt", "web"), "has "+first.Fingerprint)
			s.says(s.ok("keys", "web"), "bootstrap")

			s.says(s.ok("adopt", "--retire", "web"), "it is refused")
			s.fileIs(keyFile, s.line())
			s.sshGetsIn("web")

			s.says(s.ok("rotate", "web"), "removed "+first.Fingerprint)
			s.fileIs(keyFile, s.line())
			s.sshGetsIn("web")
			s.ok("keys")
			if r := s.record(); len(r.Keys) != 2 || r.Keys[1].State != "archived" || r.Bootstrap != "" || len(r.Unfinished) > 0 {
				t.Errorf("record = %+v", r)
			}
			if s.takes("alice", first.PrivateKey) {
				t.Error("the old key still logs in")
			}
			if left := s.host.Run("cd /home/alice; find . -name '.sshure*'"); left != "" {
				t.Errorf("left on the host: %s", left)
			}
		})
	}
}
