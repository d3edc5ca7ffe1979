package keys

import (
	"strconv"
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

func TestOtherAliasesOutliveTheBootstrapKey(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	backup := newKey(t)
	s.host.WriteFile(keyFile, s.host.Key.Authorized()+`command="echo forced" `+backup.Authorized(), 0o600)
	s.home.Add("w", s.host)
	s.home.Add("backup", s.host, "IdentityFile "+backup.Path)
	s.ok("adopt", "--retire", "web")
	s.ok("rotate", "web")
	s.sshGetsIn("w")
	s.says(s.home.SSH("backup", "true").Stdout, "forced")
}

func TestAdoptNamesTheIncludeLineWhereItIsMissing(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	if got := testbin.OK(t, s.home, "adopt", "web"); strings.Contains(got.Stderr, "Include") {
		t.Errorf("the config has the line: %v", got)
	}
	s.home = sshuretest.NewHome(t)
	s.home.Add("web", s.host)
	s.ok("adopt", "web")
	s.says(testbin.OK(t, s.home, "guard", "web", "--new-port", strconv.Itoa(s.host.Port), "--", "true").Stderr, "Include")
	_, line, _ := strings.Cut(testbin.OK(t, s.home, "adopt", "--retire", "web").Stderr, ":\n")
	s.home.Prepend(line)
	s.sshGetsIn("web")
	s.says(s.ok("revoke", "web", "--key", s.host.Key.Path), "--sudo covers them")
}
