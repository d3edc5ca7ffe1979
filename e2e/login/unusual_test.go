package login_test

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

const sntrupOnly = "KexAlgorithms sntrup761x25519-sha512@openssh.com"

// newest makes OpenSSH 10.5 the client that logs in first.
func (w *world) newest() { w.ssh = sshuretest.Program(w.T, "conda/openssh-10.5/bin/ssh") }

// unsorted returns a certificate for key whose extensions are out of order, which
// OpenSSH takes and x/crypto refuses.
func (w *world) unsorted(ca sshuretest.CA, key *sshuretest.Key, template ssh.Certificate) string {
	template.Extensions = map[string]string{"a@example.com": "", "b@example.com": ""}
	cert := ca.Issue(w.T, key, template).Certificate
	blob := cert.Marshal()
	signed := bytes.Replace(blob[:len(blob)-4-len(ssh.Marshal(cert.Signature))], []byte("a@example.com"), []byte("c@example.com"), 1)
	signature, err := ca.Sign(rand.Reader, signed)
	if err != nil {
		w.Fatal(err)
	}
	blob = append(signed, ssh.Marshal(struct{ Signature []byte }{ssh.Marshal(signature)})...)
	return cert.Type() + " " + base64.StdEncoding.EncodeToString(blob) + "\n"
}

func TestKeysBeyondXCrypto(t *testing.T) {
	const allowUser, allowHost = "PubkeyAcceptedAlgorithms +ssh-dss-cert-v01@openssh.com", "HostKeyAlgorithms +ssh-dss"
	dsaCertificate := func(w *world) (*sshuretest.SSHD, string) {
		host, ca := w.certHost(allowUser)
		path := w.keygen("-t", "dsa", "-N", "")
		w.run("ssh-keygen", "-q", "-s", ca.Path, "-I", "id", "-n", "alice", path+".pub")
		return host, path
	}
	// The host has an Ed25519 key too.
	dsaHost := func(w *world) (*sshuretest.SSHD, string) {
		path := w.keygen("-t", "dsa", "-N", "")
		host := w.host(w.key(), allowHost, "HostKey "+path)
		return host, fmt.Sprintf("[127.0.0.1]:%d %s", host.Port, w.read(path+".pub"))
	}
	matrix(t, []setUp{
		{"a DSA certificate", debian, func(w *world) {
			host, path := dsaCertificate(w)
			w.Add("h", host, allowUser, "IdentityFile "+path)
			w.systemSSH = "ssh-dss"
		}},
		{"a DSA certificate in the agent", debian, func(w *world) {
			host, path := dsaCertificate(w)
			w.agent()
			w.run("ssh-add", path)
			w.Add("h", host, allowUser, noKey)
		}},
		{"a certificate with unsorted extensions", debian, func(w *world) {
			host, ca := w.certHost()
			key := w.key()
			w.WriteFile("id-cert.pub", w.unsorted(ca, key, ssh.Certificate{CertType: ssh.UserCert, ValidPrincipals: []string{"alice"}}))
			w.Add("h", host, "IdentityFile "+w.WriteFile("id", key.PEM(w.T, "")))
			w.after = func(string) { // The saved state holds the certificate, and must open again.
				testbin.OK(w.T, w.Home, "adopt", "h")
				testbin.OK(w.T, w.Home, "rotate", "h")
			}
		}},
		{"a host certificate with unsorted extensions", debian, func(w *world) {
			key, ca := w.key(), sshuretest.NewCA(w.T)
			cert := w.WriteFile("host-cert.pub", w.unsorted(ca, key, ssh.Certificate{CertType: ssh.HostCert, ValidPrincipals: []string{"127.0.0.1"}}))
			w.AddUnknown("h", w.start(sshuretest.Config{HostKeys: []*sshuretest.Key{key}, Lines: []string{"HostCertificate " + cert}}))
			w.Trust("@cert-authority * " + ca.Authorized())
			w.systemSSH = "unusual"
		}},
		{"only the host's DSA key on file", debian, func(w *world) {
			host, line := dsaHost(w)
			w.AddUnknown("h", host, allowHost)
			w.Trust(line)
			w.systemSSH = "ssh-dss key comes first"
		}},
		{"a DSA key on file that ssh no longer reads", debian, func(w *world) {
			host, line := dsaHost(w)
			w.AddUnknown("h", host, "StrictHostKeyChecking accept-new")
			w.newest()
			w.between = func() { w.WriteFile(".ssh/known_hosts", line) }
			w.between()
		}},
		{"a DSA host key is learned", debian, func(w *world) {
			host, line := dsaHost(w)
			w.Add("h", host, allowHost, "UpdateHostKeys yes")
			w.between = func() { w.WriteFile(".ssh/known_hosts", host.KnownHost()) }
			w.after = func(string) {
				if known := w.read(w.KnownHosts); !strings.Contains(known, strings.Fields(line)[2]) {
					w.Errorf("known_hosts lacks it:\n%s", known)
				}
			}
		}},
		{"a DSA key among the revoked", debian, func(w *world) {
			w.Add("h", w.host(w.key()), "RevokedHostKeys "+w.keygen("-t", "dsa", "-N", "")+".pub")
		}},
	})
}

func TestUnusualServers(t *testing.T) {
	preamble := func(name, text string) setUp {
		return setUp{name, debian, func(w *world) {
			w.Add("h", w.host(w.key()), fmt.Sprintf("ProxyCommand sh -c 'cat %s; exec %s %%h %%p'", w.WriteFile("preamble", text), sshuretest.Program(w.T, "nc.openbsd")))
		}}
	}
	matrix(t, []setUp{
		preamble("a long line before the version", strings.Repeat("not SSH- ", 900)+"\r\n"),
		preamble("many lines before the version", strings.Repeat(strings.Repeat("x", 200)+"\n", 1023)),
		{"a key exchange that outlasts ConnectTimeout", debian, func(w *world) {
			// The proxy gives the server's own version at once, and the rest late.
			host := w.host(w.key())
			version, _, _ := strings.Cut(w.run("sh", "-c", `echo | "$0" 127.0.0.1 "$1"`, sshuretest.Program(w.T, "nc.openbsd"), fmt.Sprint(host.Port)), "\n")
			proxy := w.WriteFile("proxy", fmt.Sprintf("echo '%s'; sleep 6; %s \"$@\" | { read -r version; exec cat; }", version, sshuretest.Program(w.T, "nc.openbsd")))
			w.Add("h", host, "ConnectTimeout 5", "ProxyCommand sh "+proxy+" %h %p")
		}},
		{"a long version line", debian, func(w *world) {
			w.Add("h", w.host(w.key(), "VersionAddendum "+strings.Repeat("x", 250)))
			w.systemSSH = "version line"
		}},
		{"RSA hashes in the configured order", debian, func(w *world) {
			host := w.host(sshuretest.NewKey(w.T, sshuretest.RSA), "PubkeyAcceptedAlgorithms rsa-sha2-256")
			w.Add("h", host, "PubkeyAcceptedAlgorithms ^rsa-sha2-256")
		}},
		{"RSA for one user alone", daemons{sshuretest.OpenSSH105}, func(w *world) {
			w.Add("h", w.host(sshuretest.NewKey(w.T, sshuretest.RSA), "PubkeyAcceptedAlgorithms ssh-ed25519", "Match User alice", "PubkeyAcceptedAlgorithms +rsa-sha2-512"))
			w.newest()
		}},
		{"an unchecked localhost, through the system's ssh", debian, func(w *world) {
			w.AddUnknown("h", w.host(w.key(), sntrupOnly), "NoHostAuthenticationForLocalhost yes")
			w.systemSSH = "sntrup761"
		}},
	})
}

func TestUnusualConfigurations(t *testing.T) {
	matrix(t, []setUp{
		{"a chain under a pattern that its last hop fits", debian, func(w *world) {
			inner := w.host(w.key())
			w.Append("Host h 127.0.0.1", fmt.Sprintf("  ProxyJump outer,alice@127.0.0.1:%d", inner.Port))
			w.Add("outer", w.host(w.key()))
			w.Add("127.0.0.1", inner)
			w.Add("h", w.host(w.key()))
		}},
		{"a jump host has no session", debian, func(w *world) {
			w.Append("Match originalhost jump !sessiontype none", "  Port 1")
			w.Add("jump", w.host(w.key()))
			w.Add("h", w.host(w.key()), "ProxyJump jump")
			w.newest()
		}},
		{"a jump host inherits IdentityAgent", debian, func(w *world) {
			key := w.key()
			w.Add("jump", w.host(key), noKey)
			w.Add("h", w.host(key), noKey, "ProxyJump jump", "IdentityAgent "+sshuretest.NewAgent(w.T, key).Socket)
			w.newest()
		}},
		{"a jump host whose changed key is let through", debian, func(w *world) {
			jump := w.host(w.key()).Endpoint
			jump.HostKey = w.key().PublicKey()
			w.Add("jump", jump, "StrictHostKeyChecking no", "PasswordAuthentication no", "KbdInteractiveAuthentication no")
			w.Add("h", w.host(w.key()), "ProxyJump jump")
		}},
	})
}
