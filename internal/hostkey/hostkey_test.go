package hostkey_test

import (
	"errors"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/hostkey"
	"github.com/sshure/sshure/knownhosts"
	"github.com/sshure/sshure/sshconfig"
	"github.com/sshure/sshure/sshuretest"
)

// A rig is a configuration for the host "web", with a known_hosts of its own.
type rig struct {
	t        *testing.T
	verifier hostkey.Verifier
	settings *sshconfig.Settings
	path     string
}

func newRig(t *testing.T, knownHosts string, lines ...string) *rig {
	home := sshuretest.NewHome(t)
	if knownHosts != "" {
		home.Trust(strings.TrimSuffix(knownHosts, "\n"))
	}
	home.Prepend(lines...)
	config, err := sshconfig.Load(home.Config)
	if err != nil {
		t.Fatal(err)
	}
	settings, err := config.Resolve(t.Context(), sshconfig.Query{Host: "web"})
	if err != nil {
		t.Fatal(err)
	}
	return &rig{t: t, settings: settings, path: home.KnownHosts}
}

func (r *rig) check(options hostkey.Options) *hostkey.Check {
	check, err := r.verifier.For(r.t.Context(), r.settings, options)
	if err != nil {
		r.t.Fatal(err)
	}
	return check
}

func (r *rig) file() string {
	data, _ := os.ReadFile(r.path)
	return string(data)
}

func refused(err error, kind hostkey.Kind) bool {
	e, ok := errors.AsType[*hostkey.Error](err)
	return ok && e.Kind == kind
}

func newKey(t *testing.T) *sshuretest.Key { return sshuretest.NewKey(t, sshuretest.Ed25519) }

func TestParallelLoginsToANewHostAskOnce(t *testing.T) {
	r, key, asked := newRig(t, ""), newKey(t), 0
	var wg sync.WaitGroup
	for range 8 {
		check := r.check(hostkey.Options{Ask: func(_, fingerprint string) (bool, error) {
			asked++
			return fingerprint == key.Fingerprint(), nil
		}})
		wg.Go(func() {
			if err := check.Verify(nil, key.PublicKey()); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if asked != 1 || r.file() != "web "+key.Authorized() {
		t.Errorf("asked %d times, and recorded %q", asked, r.file())
	}
}

func TestOnlyOneOfSeveralNewKeysIsAccepted(t *testing.T) {
	r := newRig(t, "")
	results := make(chan error)
	for range 8 {
		check, key := r.check(hostkey.Options{AcceptNew: true}), newKey(t)
		go func() { results <- check.Verify(nil, key.PublicKey()) }()
	}
	changed := 0
	for range 8 {
		if refused(<-results, hostkey.Changed) {
			changed++
		}
	}
	if changed != 7 {
		t.Errorf("%d of 8 keys were refused:\n%s", changed, r.file())
	}
}

func TestAcceptNewDoesNotWeakenStrictChecking(t *testing.T) {
	r := newRig(t, "web ssh-ed25519 AAAA", "StrictHostKeyChecking yes")
	err := r.check(hostkey.Options{AcceptNew: true}).Verify(nil, newKey(t).PublicKey())
	if !refused(err, hostkey.Unknown) || !strings.Contains(err.Error(), r.path+":1 is malformed") {
		t.Error(err)
	}
}

func TestLinesThatEndInACarriageReturnAreNamedAndKept(t *testing.T) {
	key := newKey(t)
	joined := strings.ReplaceAll("db "+newKey(t).Authorized()+"web "+key.Authorized(), "\n", "\r")
	r := newRig(t, joined)
	if err := r.check(hostkey.Options{AcceptNew: true}).Verify(nil, key.PublicKey()); !refused(err, hostkey.Unknown) || !strings.Contains(err.Error(), r.path+":1: the lines end in a carriage return") {
		t.Errorf("a login: %v", err)
	}
	if err := knownhosts.Replace(t.Context(), r.path, knownhosts.Host{Name: "db"}); err == nil || r.file() != joined+"\n" {
		t.Errorf("a replacement: %v, file %q", err, r.file())
	}
	if _, err := knownhosts.ParseRevocations("revoked", []byte(strings.TrimPrefix(joined, "db "))); err == nil {
		t.Error("a list of revoked keys was read in part")
	}
	if err := newRig(t, "# one\r# two").check(hostkey.Options{AcceptNew: true}).Verify(nil, key.PublicKey()); err != nil {
		t.Errorf("lines that do not concern the host: %v", err)
	}
}

func TestAFilePastTheLimitIsNotTakenForEmpty(t *testing.T) {
	r := newRig(t, strings.Repeat("\n", 1_000_001))
	if _, err := r.verifier.For(t.Context(), r.settings, hostkey.Options{AcceptNew: true}); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Error(err)
	}
}

func TestAReplacementNamesTheLinesThatItLeaves(t *testing.T) {
	old, key := newKey(t), newKey(t).PublicKey()
	r := newRig(t, "w* "+old.Authorized()+"web "+old.Authorized())
	check := r.check(hostkey.Options{})
	if err := check.Record(key, true); err != nil || !slices.Equal(check.Others(key), []string{r.path + ":1"}) {
		t.Errorf("error %v, other lines %q", err, check.Others(key))
	}
}

func TestAChangedKeyLetThroughIsSuspect(t *testing.T) {
	line := "web " + newKey(t).Authorized()
	r := newRig(t, line, "StrictHostKeyChecking no")
	check := r.check(hostkey.Options{})
	if err := check.Verify(nil, newKey(t).PublicKey()); err != nil || !check.Suspect() || len(check.Warnings()) != 1 || r.file() != line {
		t.Errorf("error %v, suspect %v, warnings %q, file %q", err, check.Suspect(), check.Warnings(), r.file())
	}
}

func TestAPinnedKeyOverridesFilesAndSettings(t *testing.T) {
	pinned, listed := sshuretest.NewKey(t, sshuretest.ECDSA), newKey(t)
	r := newRig(t, "web "+listed.Authorized(), "StrictHostKeyChecking no")
	check := r.check(hostkey.Options{Pinned: pinned.PublicKey()})
	if err := check.Verify(nil, listed.PublicKey()); !refused(err, hostkey.Changed) {
		t.Errorf("the key on file: %v", err)
	}
	if err := check.Verify(nil, pinned.PublicKey()); err != nil || !strings.HasPrefix(check.Algorithms()[0], ssh.KeyAlgoECDSA256) {
		t.Errorf("the pinned key: %v, algorithms %v", err, check.Algorithms())
	}
}

func TestCertificatesThatAreRefused(t *testing.T) {
	ca, key := sshuretest.NewCA(t), newKey(t)
	issue := func(template ssh.Certificate) *ssh.Certificate {
		template.ValidPrincipals = []string{"w?b"}
		return ca.Issue(t, key, template).Certificate
	}
	r := newRig(t, "@cert-authority * "+ca.Authorized())
	good := issue(ssh.Certificate{CertType: ssh.HostCert})
	if err := r.check(hostkey.Options{}).Verify(nil, good); err != nil {
		t.Fatal(err)
	}
	altered := *good
	altered.Serial++
	for want, cert := range map[string]*ssh.Certificate{
		"signature":        &altered,
		"user certificate": issue(ssh.Certificate{CertType: ssh.UserCert}),
		"not valid until":  issue(ssh.Certificate{CertType: ssh.HostCert, ValidAfter: 1 << 40}),
		"critical options": issue(ssh.Certificate{CertType: ssh.HostCert, Permissions: ssh.Permissions{CriticalOptions: map[string]string{"source-address": "::1"}}}),
	} {
		if err := r.check(hostkey.Options{}).Verify(nil, cert); !refused(err, hostkey.BadCertificate) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", want, err)
		}
	}
}

func TestCheckHostIP(t *testing.T) {
	key, remote := newKey(t), &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)}
	line := "web " + key.Authorized()
	r := newRig(t, line, "CheckHostIP yes")
	if err := r.check(hostkey.Options{}).Verify(remote, key.PublicKey()); err != nil || r.file() != line+"192.0.2.1 "+key.Authorized() {
		t.Errorf("a new address: %v, file %q", err, r.file())
	}
	r = newRig(t, line+"192.0.2.1 "+newKey(t).Authorized(), "CheckHostIP yes")
	if err := r.check(hostkey.Options{AcceptNew: true}).Verify(remote, key.PublicKey()); !refused(err, hostkey.Changed) {
		t.Errorf("an address with another key: %v", err)
	}
}

func TestOnlyLocalhostGoesUnchecked(t *testing.T) {
	key := newKey(t).PublicKey()
	r := newRig(t, "", "NoHostAuthenticationForLocalhost yes")
	if err := r.check(hostkey.Options{}).Verify(&net.TCPAddr{IP: net.IPv6loopback}, key); err != nil || r.file() != "" {
		t.Errorf("loopback: %v, file %q", err, r.file())
	}
	if err := r.check(hostkey.Options{}).Verify(nil, key); !refused(err, hostkey.Unknown) {
		t.Errorf("through a proxy: %v", err)
	}
}

func TestKnownHostsCommand(t *testing.T) {
	key := newKey(t)
	r := newRig(t, "", `KnownHostsCommand /bin/sh -c 'test "$1" != HOSTNAME || echo "$2"' sh %I "%H %t %K"`)
	if err := r.check(hostkey.Options{}).Verify(nil, key.PublicKey()); err != nil {
		t.Error(err)
	}
	for _, line := range []string{"KnownHostsCommand /bin/false", "RevokedHostKeys " + key.Path + ".missing"} {
		r = newRig(t, "web "+key.Authorized(), line)
		if _, err := r.verifier.For(t.Context(), r.settings, hostkey.Options{}); err == nil || !strings.Contains(err.Error(), ":1") {
			t.Errorf("%s: %v", line, err)
		}
	}
}

// countingConn counts global requests, and can spoil their replies.
type countingConn struct {
	ssh.Conn
	requests int
	spoil    bool
}

func (c *countingConn) SendRequest(name string, wantReply bool, payload []byte) (bool, []byte, error) {
	c.requests++
	ok, reply, err := c.Conn.SendRequest(name, wantReply, payload)
	if c.spoil && len(reply) > 0 {
		reply[len(reply)-1]++
	}
	return ok, reply, err
}

func TestUpdateHostKeys(t *testing.T) {
	kept, added, dropped := newKey(t), sshuretest.NewKey(t, sshuretest.RSA), newKey(t)
	server := sshuretest.NewSSHD(t, sshuretest.Config{HostKeys: []*sshuretest.Key{kept, added}})
	known := "web " + kept.Authorized()
	current := known + "web " + added.Authorized()
	for name, c := range map[string]struct {
		before, after, setting string
		requests               int
		spoil                  bool
	}{
		"rotation":       {before: known + "web " + dropped.Authorized(), after: current, requests: 1},
		"ruled out":      {before: current, after: known, setting: "HostKeyAlgorithms ssh-ed25519"},
		"up to date":     {before: current},
		"false proof":    {before: known, requests: 1, spoil: true},
		"switched off":   {before: known, setting: "UpdateHostKeys no"},
		"wildcard":       {before: "w* " + kept.Authorized()},
		"another name":   {before: known + "db " + kept.Authorized()},
		"merely new key": {after: known, setting: "StrictHostKeyChecking accept-new"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.before, c.setting, "UpdateHostKeys yes")
			conn, err := r.update(t, server, c.spoil)
			if c.after == "" {
				c.after = c.before
			}
			if (err != nil) != c.spoil || conn.requests != c.requests || r.file() != c.after {
				t.Errorf("error %v after %d requests, file:\n%s", err, conn.requests, r.file())
			}
		})
	}
}

func TestTooManyAnnouncedKeysAreNotRecorded(t *testing.T) {
	var keys []*sshuretest.Key
	for range 65 {
		keys = append(keys, newKey(t))
	}
	server, known := sshuretest.NewSSHD(t, sshuretest.Config{HostKeys: keys}), "web "+keys[0].Authorized()
	r := newRig(t, known, "UpdateHostKeys yes")
	if _, err := r.update(t, server, false); err == nil || !strings.Contains(err.Error(), "limit of 64") || r.file() != known {
		t.Errorf("error %v, file:\n%s", err, r.file())
	}
}

// update logs in to server, and serves its announcement of host keys.
func (r *rig) update(t *testing.T, server *sshuretest.SSHD, spoil bool) (*countingConn, error) {
	t.Helper()
	check, config := r.check(hostkey.Options{}), server.ClientConfig()
	config.HostKeyAlgorithms = []string{ssh.KeyAlgoED25519, ssh.KeyAlgoRSASHA512}
	config.HostKeyCallback = func(_ string, remote net.Addr, key ssh.PublicKey) error { return check.Verify(remote, key) }
	socket, err := net.Dial("tcp", server.Addr())
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	raw, _, requests, err := ssh.NewClientConn(socket, server.Addr(), config)
	if err != nil {
		t.Fatal(err)
	}
	conn := &countingConn{Conn: raw, spoil: spoil}
	return conn, check.Update(conn, (<-requests).Payload)
}
