package access

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/sshd"
)

func TestChangeValidate(t *testing.T) {
	apply := Line("true")
	if err := (Change{Apply: apply, Watch: []string{"/a b", "~/c"}, NewAddress: "2001:db8::1", NewPort: 2222}).Validate(); err != nil {
		t.Error(err)
	}
	for _, change := range []Change{
		{}, {Apply: Line("a\x00b")}, {Apply: apply, Within: time.Millisecond}, {Apply: apply, Limit: -time.Hour},
		{Apply: apply, NewPort: 65536}, {Apply: apply, NewAddress: "root@host"}, {Apply: apply, NewAddress: "host:22"},
		{Apply: apply, Watch: []string{"etc"}}, {Apply: apply, Watch: []string{"/a\nsshd /"}},
	} {
		if change.Validate() == nil {
			t.Errorf("%+v passes", change)
		}
	}
	if err := (Change{Apply: Step{Script: strings.Repeat(":", maxStep+1)}}).Validate(); err == nil || !strings.Contains(err.Error(), "32 MiB") {
		t.Errorf("a script past the limit: %v", err)
	}
}

func TestGuardWatchesWhatSSHDReads(t *testing.T) {
	server := &sshd.Server{OpenSSH: true, Accounts: []sshd.Account{{Name: "u", Home: "/home/u"}}, Config: sshd.Config{
		Main:  "/opt/sshd.conf",
		Files: map[string]string{"/opt/sshd.conf": "Include /opt/more/*.conf /opt/one\nAuthorizedKeysFile /keys/%u .ssh/k"},
	}}
	kinds := map[string]string{}
	for _, w := range guardWatchList(server, Change{Watch: []string{"/srv/x/"}}) {
		kinds[w.path] = w.kind
	}
	for path, kind := range map[string]string{
		"/opt/sshd.conf": guardSSHD, "/opt/more": guardSSHD, "/opt/one": guardSSHD, "/keys/u": guardKeys, "/home/u/.ssh/k": guardKeys, "/srv/x": guardFile,
	} {
		if kinds[path] != kind {
			t.Errorf("%s is watched as %q, want %q", path, kinds[path], kind)
		}
	}
}

// A host chooses all of the state, and only a finished commit may pass for success.
func FuzzGuardState(f *testing.F) {
	f.Add("id a\nfolder /b\nphase finished\nverdict commit\nexit 0\n")
	f.Add("id a\nfolder /b\nphase finishing\nverdict commit\nleft -99999999999999999999\n")
	f.Add("id \x1b[2J\nfolder /b\nphase finished\nverdict rollback:sshd\nsshd.output \x1b]0;x\nsshd.output verdict commit\n")
	f.Fuzz(func(t *testing.T, out string) {
		state, err := parseGuardState([]byte(out))
		if err != nil {
			return
		}
		g := guardRun{state: state}
		err = g.verdict()
		if err == nil && (!strings.Contains(out, "phase finished") || !strings.Contains(out, "verdict commit")) {
			t.Error("passes for a commit")
		}
		if err != nil && strings.Contains(err.Error()+g.outcome().ID, "\x1b") {
			t.Errorf("not escaped: %q", err)
		}
		if state["problems"] != "" && errors.Is(err, sshure.ErrRolledBack) {
			t.Error("an incomplete rollback passes for a whole one")
		}
	})
}
