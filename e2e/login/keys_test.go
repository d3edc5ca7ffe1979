package login_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/sshure/sshure/sshuretest"
)

// keyFile is a set-up with one key file, made by ssh-keygen with these flags.
func keyFile(name string, on daemons, systemSSH string, flags ...string) setUp {
	return setUp{name, on, func(w *world) {
		path := w.keygen(flags...)
		w.Add("h", w.hostFor(path+".pub"), "IdentityFile "+path)
		if err := os.Remove(path + ".pub"); err != nil {
			w.Fatal(err)
		}
		asked := w.askpass("sesame")
		w.systemSSH, w.after = systemSSH, func(string) {
			if want := strings.Count(strings.Join(flags, " "), "sesame"); asked() != want {
				w.Errorf("asked for the passphrase %d times, want %d", asked(), want)
			}
		}
	}}
}

func TestKeyFiles(t *testing.T) {
	matrix(t, []setUp{
		keyFile("ed25519", every, "", "-t", "ed25519", "-N", ""),
		keyFile("ecdsa", capable, "", "-t", "ecdsa", "-b", "521", "-N", ""),
		keyFile("rsa", capable, "", "-t", "rsa", "-b", "2048", "-N", ""),
		keyFile("encrypted", every, "", "-t", "ed25519", "-a", "1", "-N", "sesame"),
		keyFile("PEM", debian, "", "-t", "ecdsa", "-m", "PEM", "-N", ""),
		keyFile("encrypted PEM", debian, "", "-t", "ecdsa", "-m", "PEM", "-N", "sesame"),
		keyFile("PKCS8", debian, "", "-t", "ecdsa", "-m", "PKCS8", "-N", ""),
		keyFile("encrypted PKCS8", debian, "", "-t", "ecdsa", "-m", "PKCS8", "-N", "sesame"),
		keyFile("chacha20", every, "chacha20", "-t", "ed25519", "-a", "1", "-Z", "chacha20-poly1305@openssh.com", "-N", "sesame"),
		keyFile("aes-gcm", debian, "aes256-gcm", "-t", "ed25519", "-a", "1", "-Z", "aes256-gcm@openssh.com", "-N", "sesame"),
		keyFile("aes128-ctr", debian, "aes128-ctr", "-t", "ed25519", "-a", "1", "-Z", "aes128-ctr", "-N", "sesame"),
		{"EC PARAMETERS first", debian, func(w *world) {
			path := w.keygen("-t", "ecdsa", "-m", "PEM", "-N", "")
			w.WriteFile("key", "-----BEGIN EC PARAMETERS-----\nBggqhkjOPQMBBw==\n-----END EC PARAMETERS-----\n"+w.read(path))
			w.Add("h", w.hostFor(path+".pub"), "IdentityFile "+path)
		}},
		{"security key file", openSSH, func(w *world) {
			path := w.keygen("-t", "ed25519-sk", "-N", "", "-w", dummyToken())
			relay := sshuretest.NewRelay(w.T, w.hostFor(path+".pub"))
			w.Add("h", relay, "IdentityFile "+path, "SecurityKeyProvider "+dummyToken())
			w.systemSSH, w.after = "security key", func(string) {
				if n := relay.Connections(); n != 2 {
					w.Errorf("%d connections, want one for each client", n)
				}
			}
		}},
		{"security key file after a refused key", debian, func(w *world) {
			path := w.keygen("-t", "ed25519-sk", "-N", "", "-w", dummyToken())
			w.Add("h", w.hostFor(path+".pub"), "IdentityFile "+w.key().Path, "IdentityFile "+path, "SecurityKeyProvider "+dummyToken())
			w.systemSSH = "security key"
		}},
		{"broken keys first", every, func(w *world) {
			key := w.key()
			exposed := w.WriteFile("exposed", w.key().PEM(w.T, ""))
			if err := os.Chmod(exposed, 0o644); err != nil {
				w.Fatal(err)
			}
			w.Add("h", w.host(key), "IdentityFile "+w.WriteFile("junk", "junk"), "IdentityFile "+w.path("absent"), "IdentityFile "+w.Dir,
				"IdentityFile "+w.WriteFile("cut", key.PEM(w.T, "")[:200]), "IdentityFile "+w.WriteFile("putty", "PuTTY-User-Key-File-3: ssh-ed25519\n"),
				"IdentityFile "+exposed, "CertificateFile "+w.path("absent"), "IdentityFile "+key.Path)
		}},
		{"a refused encrypted key is never unlocked", capable, func(w *world) {
			key, asked := w.key(), w.askpass("sesame")
			w.Add("h", w.host(key), "IdentityFile "+w.keygen("-t", "ed25519", "-a", "1", "-N", "sesame"), "IdentityFile "+key.Path)
			w.after = func(string) {
				if asked() != 0 {
					w.Error("asked for the passphrase of a key that the server refuses")
				}
			}
		}},
		{"an accepted key that cannot sign", capable, func(w *world) {
			first, second := w.key(), w.key()
			host := w.start(sshuretest.Config{Accounts: []sshuretest.Account{{Name: "alice", Keys: []*sshuretest.Key{first, second}}}})
			w.Add("h", host, "IdentityFile "+w.WriteFile("only.pub", first.Authorized()), "IdentityFile "+second.Path)
		}},
		{"the sixth key", openSSH, func(w *world) {
			keys, lines := w.keys(6), []string{}
			for _, key := range keys {
				lines = append(lines, "IdentityFile "+key.Path)
			}
			w.Add("h", w.host(keys[5]), lines...)
		}},
		{"two keys required", openSSH, func(w *world) {
			keys := w.keys(2)
			host := w.start(sshuretest.Config{Accounts: []sshuretest.Account{{Name: "alice", Keys: keys}}, Lines: []string{"AuthenticationMethods publickey,publickey"}})
			w.agent(w.key(), keys[1])
			w.Add("h", host)
		}},
	})
}

// dummyToken is OpenSSH's software stand-in for a FIDO token.
func dummyToken() string {
	return filepath.Join(sshuretest.Tools(), "debian/usr/lib/openssh/regress/misc/sk-dummy/sk-dummy.so")
}

type refusingAgent struct{ agent.Agent }

func (refusingAgent) Sign(ssh.PublicKey, []byte) (*ssh.Signature, error) {
	return nil, errors.New("no")
}

func TestAgents(t *testing.T) {
	matrix(t, []setUp{
		{"key in the agent", every, func(w *world) {
			key := w.key()
			w.agent(key)
			w.Add("h", w.host(key), noKey)
		}},
		{"RSA in the agent", capable, func(w *world) {
			key := sshuretest.NewKey(w.T, sshuretest.RSA)
			w.agent(key)
			w.Add("h", w.host(key), noKey)
		}},
		{"DSA, which x/crypto lacks, picked from the agent", debian, func(w *world) {
			const allow = "PubkeyAcceptedAlgorithms +ssh-dss"
			path, host := w.keygen("-t", "dsa", "-N", ""), w.host(w.key(), allow)
			host.WriteFile("/home/alice/.ssh/authorized_keys", w.read(path+".pub"), 0o600)
			w.agent()
			w.run("ssh-add", path)
			w.Add("h", host, allow, "IdentityFile "+path+".pub", "IdentitiesOnly yes")
		}},
		{"a .pub picks one of many", every, func(w *world) {
			keys := w.keys(20)
			w.agent(keys...)
			w.Add("h", w.host(keys[19]), "IdentityFile "+w.WriteFile("pick.pub", keys[19].Authorized()), "IdentitiesOnly yes")
		}},
		{"a named key goes first among many", openSSH, func(w *world) {
			keys := w.keys(20)
			w.agent(keys...)
			w.WriteFile("pick.pub", keys[19].Authorized())
			w.Add("h", w.host(keys[19]), "IdentityFile "+w.path("pick"))
		}},
		{"a file beside an unrelated agent", capable, func(w *world) {
			w.agent(w.keys(2)...)
			w.Add("h", w.host(w.key()))
		}},
		{"IdentityAgent beats the variable", debian, func(w *world) {
			key := w.key()
			w.agent(w.keys(7)...)
			w.Add("h", w.host(key), noKey, "IdentityAgent "+sshuretest.NewAgent(w.T, key).Socket)
		}},
		{"IdentityAgent from another variable", debian, func(w *world) {
			key := w.key()
			w.Home.Setenv("VAULT_AGENT", sshuretest.NewAgent(w.T, key).Socket)
			w.Add("h", w.host(key), noKey, "IdentityAgent $VAULT_AGENT")
		}},
		{"IdentityAgent none", debian, func(w *world) {
			w.agent(w.keys(7)...)
			w.Add("h", w.host(w.key()), "IdentityAgent none")
		}},
		{"a dead agent", debian, func(w *world) {
			w.Home.Setenv("SSH_AUTH_SOCK", w.path("gone"))
			w.Add("h", w.host(w.key()))
		}},
		{"an agent that refuses", debian, func(w *world) {
			keys, ring := w.keys(2), agent.NewKeyring()
			if err := ring.Add(agent.AddedKey{PrivateKey: keys[1].Private}); err != nil {
				w.Fatal(err)
			}
			w.Home.Setenv("SSH_AUTH_SOCK", sshuretest.ServeAgent(w.T, refusingAgent{ring}).Socket)
			w.Add("h", w.start(sshuretest.Config{Accounts: []sshuretest.Account{{Name: "alice", Keys: keys}}}))
		}},
		{"an encrypted file whose key is in the agent", debian, func(w *world) {
			key := w.key()
			w.agent(key)
			w.Add("h", w.host(key), "IdentityFile "+w.WriteFile("locked", key.PEM(w.T, "sesame")), "IdentitiesOnly yes")
		}},
		{"AddKeysToAgent", debian, func(w *world) {
			key, held := w.key(), w.agent()
			w.askpass("sesame")
			w.Add("h", w.host(key), "IdentityFile "+w.WriteFile("locked", key.PEM(w.T, "sesame")), "AddKeysToAgent 1h")
			w.between = func() { w.run("ssh-add", "-D") }
			w.after = func(string) {
				if keys, err := held.List(); len(keys) != 1 {
					w.Errorf("the agent holds %v, %v", keys, err)
				}
			}
		}},
		{"security key in the agent", debian, func(w *world) {
			path := w.keygen("-t", "ecdsa-sk", "-N", "", "-w", dummyToken())
			sshuretest.Background(w.T, w.Command("ssh-agent", "-D", "-a", w.path("agent"), "-P", "*"))
			w.Home.Setenv("SSH_AUTH_SOCK", w.path("agent"))
			sshuretest.Eventually(w.T, "the agent takes the key", func() bool {
				return sshuretest.Run(w.T, w.Command("ssh-add", "-S", dummyToken(), path)).Code == 0
			})
			w.Add("h", w.hostFor(path+".pub"), noKey)
		}},
		constrained(every, "curve25519-sha256"),
		constrained(debian, "diffie-hellman-group-exchange-sha256"),
	})
}

// constrained loads six keys for another host, which the agent must hide, and then
// one for this host, which it signs with only on a bound connection.
func constrained(on daemons, exchange string) setUp {
	return setUp{"destination-constrained over " + exchange, on, func(w *world) {
		w.agent()
		host := w.start(sshuretest.Config{})
		known := w.WriteFile("known", fmt.Sprintf("here %sthere %s", ssh.MarshalAuthorizedKey(host.HostKey), w.key().Authorized()))
		others := []string{"-H", known, "-h", "there"}
		for _, key := range w.keys(6) {
			others = append(others, key.Path)
		}
		w.run("ssh-add", others...)
		w.run("ssh-add", "-H", known, "-h", "alice@here", host.Key.Path)
		w.Add("h", host, noKey, "KexAlgorithms "+exchange)
	}}
}

func TestCertificates(t *testing.T) {
	inAgent := func(kind sshuretest.KeyType) setUp {
		return setUp{"only the certificate in the agent: " + string(kind), openSSH, func(w *world) {
			host, ca := w.certHost()
			w.agent().AddCertificate(ca.IssueUser(w.T, sshuretest.NewKey(w.T, kind), "alice"))
			w.Add("h", host, noKey)
		}}
	}
	matrix(t, []setUp{
		inAgent(sshuretest.Ed25519), inAgent(sshuretest.ECDSA), inAgent(sshuretest.RSA),
		{"an agent that signs certificates with SHA-1", openSSH, func(w *world) {
			host, ca := w.certHost()
			key, old := sshuretest.NewKey(w.T, sshuretest.RSA), sshuretest.NewSHA1Agent(w.T)
			old.AddKey(key)
			old.AddCertificate(ca.IssueUser(w.T, key, "alice"))
			w.Add("h", host, noKey, "IdentityAgent "+old.Socket)
		}},
		{"that agent without the plain key, where SHA-1 is allowed", debian, func(w *world) {
			const allow = "PubkeyAcceptedAlgorithms +ssh-rsa-cert-v01@openssh.com,ssh-rsa"
			host, ca := w.certHost(allow)
			old := sshuretest.NewSHA1Agent(w.T)
			old.AddCertificate(ca.IssueUser(w.T, sshuretest.NewKey(w.T, sshuretest.RSA), "alice"))
			w.Add("h", host, noKey, "IdentityAgent "+old.Socket, allow)
		}},
		{"beside its key", openSSH, func(w *world) {
			host, ca := w.certHost()
			key := w.key()
			w.WriteFile("id-cert.pub", w.read(ca.IssueUser(w.T, key, "alice").Path))
			w.Add("h", host, "IdentityFile "+w.WriteFile("id", key.PEM(w.T, "")))
		}},
		{"beside a key that hides its public half", debian, func(w *world) {
			host, ca := w.certHost()
			path := w.keygen("-t", "ecdsa", "-m", "PEM", "-N", "sesame")
			w.run("ssh-keygen", "-q", "-s", ca.Path, "-I", "id", "-n", "alice", path+".pub")
			if err := os.Remove(path + ".pub"); err != nil {
				w.Fatal(err)
			}
			w.askpass("sesame")
			w.Add("h", host, "IdentityFile "+path)
		}},
		{"in a file, with its key in the agent", openSSH, func(w *world) {
			host, ca := w.certHost()
			key := w.key()
			w.agent(key)
			w.Add("h", host, noKey, "CertificateFile "+ca.IssueUser(w.T, key, "alice").Path)
		}},
		{"named as an identity, with its key in another file", debian, func(w *world) {
			host, ca := w.certHost()
			key := w.key()
			w.Add("h", host, "IdentityFile "+ca.IssueUser(w.T, key, "alice").Path, "IdentityFile "+key.Path)
		}},
		{"the last of many in the agent, which ssh 10.5 offers first", debian, func(w *world) {
			host, ca := w.certHost()
			w.agent(w.keys(6)...).AddCertificate(ca.IssueUser(w.T, w.key(), "alice"))
			w.Add("h", host, noKey)
			w.ssh = "conda/openssh-10.5/bin/ssh"
		}},
		{"after the sixth key in the agent, where older ssh leaves it", debian, func(w *world) {
			keys := w.keys(6)
			w.agent(keys...).AddCertificate(sshuretest.NewCA(w.T).IssueUser(w.T, w.key(), "alice"))
			w.Add("h", w.host(keys[5]), noKey)
		}},
		{"an expired one before a good one", openSSH, func(w *world) {
			host, ca := w.certHost()
			key := w.key()
			stale := ca.Issue(w.T, key, ssh.Certificate{ValidPrincipals: []string{"alice"}, ValidBefore: 1})
			w.Add("h", host, "CertificateFile "+stale.Path, "CertificateFile "+ca.IssueUser(w.T, key, "alice").Path, "IdentityFile "+key.Path)
		}},
		{"a refused RSA certificate costs one try", openSSH, func(w *world) {
			rsa, key := sshuretest.NewKey(w.T, sshuretest.RSA), w.key()
			w.agent().AddCertificate(sshuretest.NewCA(w.T).IssueUser(w.T, rsa, "alice"))
			w.Add("h", w.host(key, "MaxAuthTries 2"), "PubkeyAcceptedAlgorithms +ssh-rsa-cert-v01@openssh.com,ssh-rsa")
		}},
	})
}

func TestPasswords(t *testing.T) {
	start := func(w *world, key *sshuretest.Key, setup string, lines ...string) *sshuretest.SSHD {
		account := sshuretest.Account{Name: "alice", Password: "correct-horse"}
		if key != nil {
			account.Keys = []*sshuretest.Key{key}
		}
		return w.start(sshuretest.Config{Accounts: []sshuretest.Account{account}, Lines: lines, Setup: setup})
	}
	interactive := []string{"PasswordAuthentication no", "KbdInteractiveAuthentication yes"}
	matrix(t, []setUp{
		{"supplied, after a refused key", capable, func(w *world) {
			w.password("correct-horse")
			w.Add("h", start(w, nil, ""), "IdentityFile "+w.key().Path)
		}},
		{"through askpass", capable, func(w *world) {
			w.askpass("correct-horse")
			w.Add("h", start(w, nil, ""), noKey)
		}},
		{"only keyboard-interactive", debian, func(w *world) {
			w.password("correct-horse")
			w.Add("h", start(w, nil, "", interactive...), noKey)
		}},
		{"keyboard-interactive through askpass", debian, func(w *world) {
			w.askpass("correct-horse")
			w.Add("h", start(w, nil, "", interactive...), noKey)
		}},
		{"a key, then a password", openSSH, func(w *world) {
			w.password("correct-horse")
			w.Add("h", start(w, w.key(), "", "AuthenticationMethods publickey,password"))
		}},
		{"a password, then a key", openSSH, func(w *world) {
			w.password("correct-horse")
			w.Add("h", start(w, w.key(), "", "AuthenticationMethods password,publickey"))
		}},
		{"a key, then a round that asks nothing", debian, func(w *world) {
			permit := `printf '%s required pam_permit.so\n' auth account session >/etc/pam.d/sshd`
			w.Add("h", start(w, w.key(), permit, append(interactive, "AuthenticationMethods publickey,keyboard-interactive")...))
		}},
		{"PreferredAuthentications skips a full agent", debian, func(w *world) {
			w.agent(w.keys(7)...)
			w.password("correct-horse")
			w.Add("h", start(w, nil, ""), noKey, "PreferredAuthentications password")
		}},
		{"an empty password", debian, func(w *world) {
			w.Add("h", start(w, nil, `sed -i 's/^alice:[^:]*:/alice::/' /etc/shadow`, "PermitEmptyPasswords yes", "UsePAM no"), noKey)
		}},
		{"with a token that there is no ssh for", debian, func(w *world) {
			w.password("correct-horse")
			w.Add("h", start(w, nil, ""), noKey, "PKCS11Provider "+w.path("absent.so"))
			w.between = func() {
				w.WriteFile("asked", "")
				w.Home.Setenv("PATH", w.Dir)
			}
		}},
		{"through the system's ssh", debian, func(w *world) {
			w.password("correct-horse")
			w.Add("h", start(w, nil, "", "KexAlgorithms sntrup761x25519-sha512@openssh.com"), noKey)
			w.systemSSH = "sntrup761"
		}},
	})
}
