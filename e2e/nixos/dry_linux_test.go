package nixos_test

import (
	"os"
	"strings"
	"testing"
)

// everything describes all that the host keeps, but for what any login or reader
// of Nix's database touches.
func (s site) everything() string {
	return s.host.Run(`nix-store --dump-db | cksum
		ls -R /run/keys 2>&1 || :
		find / -xdev \( -path /run -o -path /proc -o -path /nix/var/nix/db -o -path /var/log/journal -o -name '[wb]tmp' -o -name lastlog \) -prune \
			-o -printf '%p %y %m %s %l %T@\n' 2>/dev/null | sort`)
}

func TestRehearsalsChangeNothing(t *testing.T) {
	s := newSite(t, "root", "units=old.service:1 same.service:1 web.service:1 db.service:1 db.service.d/a.conf:1")
	next := s.build("next", "key="+s.declared, "init=systemd 3",
		"units=new.service:1 new.service.d/a.conf:1 same.service:1 web.service:2 db.service:1 db.service.d/a.conf:2")
	keyless := s.build("keyless")
	before := s.everything()
	unchanged := func() {
		t.Helper()
		for line := range strings.Lines(s.everything()) {
			if !strings.Contains(before, line) {
				t.Errorf("new on the host: %s", line)
			}
		}
		if _, err := os.Stat(s.State); err == nil || s.everything() != before {
			t.Fatalf("the host has changed, or there is a keyring: %v", err)
		}
	}

	s.deploy("ok", next, "--build-only")
	if got := s.deploy("ok", next, "--dry-run"); got.CopiedPaths == 0 || got.CopiedBytes == 0 || !got.Changed {
		t.Errorf("%+v", got)
	}
	got := s.deploy("ok", next, "--dry-activate", "--secret", "db="+s.Config)
	contains(t, got.Output, `would remove the following units: old.service
would change the following units: db.service, web.service
would add the following units: new.service
would need a reboot`)
	for _, flag := range []string{"--dry-run", "--dry-activate"} {
		contains(t, s.deploy("failed", s.build("no-root", "sshdConfig=PermitRootLogin no"), flag).Fix, "PermitRootLogin")
		contains(t, s.deploy("failed", s.build("no-keys", "declaredOnly=yes"), flag).Fix, "authorizedKeys")
		contains(t, s.deploy("failed", keyless, flag, "--no-adopt").Fix, "authorizedKeys")
		contains(t, strings.Join(s.deploy("ok", keyless, flag).Warnings, "\n"), "adopting")
	}
	unchanged()

	t.Log("with the system on the host, its own dry activation runs")
	s.deploy("ok", keyless, "--copy-only")
	s.deploy("ok", next, "--copy-only")
	before = s.everything()
	if got := s.deploy("ok", keyless, "--dry-activate"); got.Output != "would activate the configuration..." || got.Changed {
		t.Errorf("%+v", got)
	}
	contains(t, s.deploy("ok", next, "--dry-activate").Output, "would need a reboot")
	unchanged()
}
