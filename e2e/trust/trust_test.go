package trust_test

import (
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

type outcome struct{ Status, Cause, Hop, Action, Fingerprint string }

func trust(t *testing.T, home *sshuretest.Home, args ...string) outcome {
	t.Helper()
	result := testbin.Run(t, home, "trust", append(args, "--json")...)
	lines := testbin.Decode[outcome](t, result)
	if len(lines) != 1 || (result.Code == 0) != (lines[0].Status == "ok") {
		t.Fatalf("trust %q: %v", args, result)
	}
	return lines[0]
}

func wantSSH(t *testing.T, home *sshuretest.Home) {
	t.Helper()
	if result := home.SSH("-oStrictHostKeyChecking=yes", "web", "true"); result.Code != 0 {
		t.Errorf("ssh does not trust the host: %v\n%s", result, readFile(t, home.KnownHosts))
	}
}

func TestTrustRecordsWhatSSHReads(t *testing.T) {
	t.Parallel()
	server, home := sshuretest.NewSSHD(t, sshuretest.Config{}), sshuretest.NewHome(t)
	home.AddUnknown("web", server, "HashKnownHosts yes", "ProxyJump bastion")
	home.AddUnknown("bastion", server, "HostKeyAlias bastion")

	if got := trust(t, home, "web", "--dry-run"); got.Action != "added" || readFile(t, home.KnownHosts) != "" {
		t.Errorf("dry run: %+v", got)
	}
	if got := trust(t, home, "web", "--fingerprint", sshuretest.NewKey(t, sshuretest.Ed25519).Fingerprint()); got.Hop != "bastion" || readFile(t, home.KnownHosts) != "" {
		t.Errorf("with a fingerprint that is not the jump host's: %+v", got)
	}
	for _, want := range []string{"added", "known"} {
		if got := trust(t, home, "web"); got.Action != want {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
	if file := readFile(t, home.KnownHosts); strings.Count(file, "\n") != 2 || !strings.HasPrefix(file, "bastion ") || !strings.Contains(file, "\n|1|") {
		t.Errorf("known_hosts:\n%s", file)
	}
	wantSSH(t, home)
}

func TestTheFingerprintMayBeOfAnyOfTheHostsKeys(t *testing.T) {
	t.Parallel()
	keys := []*sshuretest.Key{sshuretest.NewKey(t, sshuretest.Ed25519), sshuretest.NewKey(t, sshuretest.RSA)}
	server, home := sshuretest.NewSSHD(t, sshuretest.Config{HostKeys: keys}), sshuretest.NewHome(t)
	home.AddUnknown("web", server)
	if got := trust(t, home, "web", "--fingerprint", server.Key.Fingerprint()); got.Status == "ok" || readFile(t, home.KnownHosts) != "" {
		t.Errorf("a wrong fingerprint: %+v", got)
	}
	if got := trust(t, home, "web", "--fingerprint", keys[1].Fingerprint()); got.Fingerprint != keys[1].Fingerprint() || strings.Contains(readFile(t, home.KnownHosts), "ed25519") {
		t.Errorf("the RSA key's: %+v", got)
	}
	wantSSH(t, home)
}

func TestReplaceNeedsTheFingerprint(t *testing.T) {
	t.Parallel()
	key, old := sshuretest.NewKey(t, sshuretest.Ed25519), sshuretest.NewKey(t, sshuretest.Ed25519)
	server, home := sshuretest.NewSSHD(t, sshuretest.Config{HostKeys: []*sshuretest.Key{key}}), sshuretest.NewHome(t)
	reinstalled := server.Endpoint
	reinstalled.HostKey = old.PublicKey()
	home.Trust("other " + strings.TrimSpace(old.Authorized()))
	home.Add("web", reinstalled)
	before := readFile(t, home.KnownHosts)

	for _, c := range []struct {
		args []string
		code int
	}{
		{[]string{"--accept-new", "--yes"}, 1},
		{[]string{"--fingerprint", key.Fingerprint()}, 1},
		{[]string{"--replace", "--fingerprint", old.Fingerprint()}, 1},
		{[]string{"--replace", "--yes"}, 2},
		{[]string{"--replace", "--fingerprint", key.Fingerprint()[:20]}, 2},
		{[]string{"--replace", "--fingerprint", key.Fingerprint(), "--dry-run"}, 0},
	} {
		if result := testbin.Run(t, home, "trust", append(c.args, "web")...); result.Code != c.code || readFile(t, home.KnownHosts) != before {
			t.Fatalf("%q: %v", c.args, result)
		}
	}
	if got := trust(t, home, "web", "--replace", "--fingerprint", key.Fingerprint()); got.Action != "replaced" {
		t.Errorf("%+v", got)
	}
	if got, want := readFile(t, home.KnownHosts), "other "+old.Authorized()+strings.TrimSpace(server.KnownHost())+"\n"; got != want {
		t.Errorf("known_hosts is\n%swant\n%s", got, want)
	}
	wantSSH(t, home)

	home.Trust("@revoked * " + strings.TrimSpace(key.Authorized()))
	if got := trust(t, home, "web", "--replace", "--fingerprint", key.Fingerprint()); got.Cause != "host_key_revoked" {
		t.Errorf("a revoked key: %+v", got)
	}
}
