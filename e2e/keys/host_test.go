// Package keys tests the verbs that manage keys, through the built binary
// against real servers.
package keys

import (
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

const keyFile = "/home/alice/.ssh/authorized_keys"

// A site is a host called "web", and a home whose config includes the state's.
type site struct {
	*testing.T
	host *sshuretest.SSHD
	home *sshuretest.Home
}

func newSite(t *testing.T, config sshuretest.Config, lines ...string) site {
	t.Helper()
	t.Parallel()
	s := site{t, sshuretest.NewSSHD(t, config), newHome(t)}
	s.home.Add("web", s.host, lines...)
	return s
}

func newHome(t *testing.T) *sshuretest.Home {
	t.Helper()
	home := sshuretest.NewHome(t)
	home.Prepend("Include " + home.State + "/ssh_config")
	return home
}

func (s site) ok(verb string, args ...string) string {
	s.Helper()
	return testbin.OK(s, s.home, verb, args...).Stdout
}

// fails runs a verb that must end with code, and say want.
func (s site) fails(code int, want, verb string, args ...string) {
	s.Helper()
	result := testbin.Run(s, s.home, verb, args...)
	if result.Code != code || !strings.Contains(result.Stdout+result.Stderr, want) {
		s.Fatalf("%s %q: want status %d and %q, got %v", verb, args, code, want, result)
	}
}

// sshGetsIn checks that OpenSSH's own client logs in.
func (s site) sshGetsIn(args ...string) {
	s.Helper()
	if result := s.home.SSH(append(args, "true")...); result.Code != 0 {
		s.Fatalf("ssh %q is locked out: %v", args, result)
	}
}

// takes reports whether the host lets user in with the private key at path alone.
func (s site) takes(user, path string) bool {
	s.Helper()
	home := sshuretest.NewHome(s)
	home.Add("only", s.host, "User "+user, "IdentitiesOnly yes", "IdentityFile "+path)
	return home.SSH("only", "true").Code == 0
}

type listing struct {
	Host string
	Keys []struct {
		Fingerprint, State string
		PublicKey          string `json:"public_key"`
		PrivateKey         string `json:"private_key"`
	}
	Bootstrap  string
	Unfinished []string
}

// record returns what "sshure keys" says of the one host in the state.
func (s site) record() listing {
	s.Helper()
	all := testbin.Decode[listing](s, testbin.OK(s, s.home, "keys", "--json"))
	if len(all) != 1 {
		s.Fatalf("the state has %d records: %+v", len(all), all)
	}
	return all[0]
}

// line returns the current managed key's line.
func (s site) line() string {
	s.Helper()
	return s.record().Keys[0].PublicKey + " sshure\n"
}

func (s site) fileIs(path, want string) {
	s.Helper()
	if got := s.host.ReadFile(path); got != want {
		s.Fatalf("%s:\n%q\nwant\n%q", path, got, want)
	}
}

func (s site) says(output, want string) {
	s.Helper()
	if !strings.Contains(output, want) {
		s.Fatalf("want %q in:\n%s", want, output)
	}
}

func newKey(t testing.TB) *sshuretest.Key { return sshuretest.NewKey(t, sshuretest.Ed25519) }
