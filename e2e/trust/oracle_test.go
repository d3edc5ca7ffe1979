// Package trust_test checks host keys against real servers, with ssh as the oracle.
package trust_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	xknownhosts "golang.org/x/crypto/ssh/knownhosts"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/sshuretest"
)

const newestSSH = "conda/openssh-10.5/bin/ssh"

// A world is a set of servers that share their keys, and differ in their certificate.
type world struct {
	servers     []*sshuretest.SSHD
	own, others []*sshuretest.Key
	ca          sshuretest.CA
}

func newWorld(t *testing.T) *world {
	w := &world{ca: sshuretest.NewCA(t)}
	for _, kind := range []sshuretest.KeyType{sshuretest.Ed25519, sshuretest.ECDSA, sshuretest.RSA} {
		w.own = append(w.own, sshuretest.NewKey(t, kind))
	}
	w.others = []*sshuretest.Key{sshuretest.NewKey(t, sshuretest.Ed25519), sshuretest.NewKey(t, sshuretest.ECDSA), w.ca.Key}
	certified := func(key int, template ssh.Certificate) *sshuretest.SSHD {
		template.CertType = ssh.HostCert
		return sshuretest.NewSSHD(t, sshuretest.Config{HostKeys: w.own, Lines: []string{"HostCertificate " + w.ca.Issue(t, w.own[key], template).Path}})
	}
	w.servers = []*sshuretest.SSHD{
		sshuretest.NewSSHD(t, sshuretest.Config{HostKeys: w.own}),
		certified(0, ssh.Certificate{ValidPrincipals: []string{"127.0.0.1", "localhost"}}),
		certified(2, ssh.Certificate{ValidPrincipals: []string{"local*", "alias"}}),
		certified(0, ssh.Certificate{ValidPrincipals: []string{"*"}, ValidBefore: uint64(time.Now().Add(-time.Hour).Unix())}),
	}
	return w
}

func pick[T any](r *rand.Rand, items ...T) T { return items[r.IntN(len(items))] }

// lines makes a known_hosts file of lines that match the host, or nearly do.
func (w *world) lines(r *rand.Rand, host string, port int) string {
	full := fmt.Sprintf("[%s]:%d", host, port)
	if host == "alias" {
		full = host
	}
	var text string
	for range 1 + r.IntN(3) {
		names := pick(r, full, full, full, host, strings.ToUpper(full), "*", host+"*", "["+host+"]:*", "?"+full[1:], "other,"+full,
			"*,!"+full, "*,!"+host, "["+host+"]:1", "other", xknownhosts.HashHostname(full), xknownhosts.HashHostname(host))
		own, other := pick(r, w.own...).Authorized(), pick(r, w.others...).Authorized()
		text += strings.TrimSuffix(pick(r,
			names+" "+own, names+" "+own, names+" "+own, " "+names+"\t"+own, names+" "+other,
			"@cert-authority "+names+" "+w.ca.Authorized(), "@cert-authority "+names+" "+w.ca.Authorized(), "@cert-authority "+names+" "+pick(r, own, other),
			"@revoked "+names+" "+pick(r, own, other), "# "+names+" "+own, names+" "+own[:40],
		), "\n") + pick(r, "\n", "\n", "\r\n", " a comment\n")
	}
	return text
}

// TestKnownHostsAgreeWithSSH compares whether a login works and what it
// records. SSHURE_CASES raises the number of cases.
func TestKnownHostsAgreeWithSSH(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	cases, _ := strconv.Atoi(os.Getenv("SSHURE_CASES"))
	seeds := []uint64{397, 488} // a revoked key's type is not preferred; a command's authority forbids recording
	for seed := range uint64(cmp.Or(cases, 60)) {
		seeds = append(seeds, seed)
	}
	for _, seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 1))
			server, home := pick(r, w.servers...), sshuretest.NewHome(t)
			name := pick(r, "127.0.0.1", "localhost", "alias")
			options := []string{
				"HostName " + pick(r, name, strings.ToUpper(name)), "AddressFamily inet", "BatchMode yes", "KexAlgorithms curve25519-sha256",
				"StrictHostKeyChecking " + pick(r, "yes", "ask", "accept-new", "accept-new", "no"),
				pick(r, "", "", "", "HostKeyAlgorithms -ssh-ed25519*", "HostKeyAlgorithms rsa-sha2-512,ssh-ed25519", "HostKeyAlgorithms ^ecdsa-sha2-nistp256"),
				pick(r, "", "", "", "", "", "RevokedHostKeys "+pick(r, w.own[0], w.ca.Key, w.others[0]).Path+".pub"),
			}
			if name == "alias" {
				options[0] = "HostKeyAlias " + pick(r, "alias", "Alias")
			}
			user, extra := w.lines(r, name, server.Port), ""
			if r.IntN(3) == 0 {
				extra = w.lines(r, name, server.Port)
				options = append(options, pick(r, "GlobalKnownHostsFile ", "KnownHostsCommand /bin/cat ")+home.WriteFile("extra", extra))
			}
			home.AddUnknown("web", server, options...)

			home.WriteFile(strings.TrimPrefix(home.KnownHosts, home.Dir), user)
			want := sshuretest.Run(t, home.Command(newestSSH, "-F", home.Config, "web", "true"))
			wantFile := readFile(t, home.KnownHosts)

			home.WriteFile(strings.TrimPrefix(home.KnownHosts, home.Dir), user)
			client := sshure.Client{ConfigFile: home.Config, CacheDir: home.Cache}
			_, err := client.Login(t.Context(), "web")
			client.Close()
			if got := readFile(t, home.KnownHosts); (err == nil) != (want.Code == 0) || got != wantFile {
				t.Errorf("options: %q\nknown_hosts:\n%s\nextra:\n%s\nssh: %v\nrecorded: %s\nsshure: %v\nrecorded: %s",
					slices.Compact(options), user, extra, want, strings.TrimPrefix(wantFile, user), err, strings.TrimPrefix(got, user))
			}
		})
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil && !os.IsNotExist(err) {
		t.Fatal(err)
	}
	return string(data)
}
