package login_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/sshuretest"
)

// only is a set-up whose server has just one algorithm of a kind.
func only(on daemons, line, client, systemSSH string) setUp {
	return setUp{line, on, func(w *world) {
		w.Add("h", w.host(w.key(), line), client)
		w.systemSSH = systemSSH
	}}
}

func TestAlgorithms(t *testing.T) {
	matrix(t, []setUp{
		only(openSSH, "KexAlgorithms diffie-hellman-group16-sha512", "", ""),
		only(debian, "KexAlgorithms diffie-hellman-group-exchange-sha256", "", ""),
		only(debian, "KexAlgorithms curve25519-sha256@libssh.org", "", ""),
		only(debian, "KexAlgorithms diffie-hellman-group14-sha1", "KexAlgorithms +diffie-hellman-group14-sha1", ""),
		only(openSSH, "KexAlgorithms sntrup761x25519-sha512@openssh.com", "", "sntrup761"),
		only(debian, "Ciphers aes128-cbc", "Ciphers +aes128-cbc", ""),
		only(debian, "Ciphers aes256-cbc", "Ciphers +aes256-cbc", "aes256-cbc"),
		only(debian, "MACs umac-128-etm@openssh.com", "Ciphers aes128-ctr", "umac-128"),
		only(debian, "MACs umac-64@openssh.com", "", ""),
		only(debian, "Compression yes", "Compression yes", ""),
		only(debian, "Compression no", "KexAlgorithms sntrup761x25519-sha512@openssh.com", "KexAlgorithms allows only"),
		only(debian, "RekeyLimit 1K", "RekeyLimit 1K", ""),
		{"a time in RekeyLimit", debian, func(w *world) {
			w.Add("h", w.host(w.key()), "RekeyLimit 1G 1h")
			w.after = func(verbose string) {
				if !strings.Contains(verbose, "RekeyLimit") {
					w.Errorf("it is ignored silently:\n%s", verbose)
				}
			}
		}},
		{"MACs that we lack, which the cipher doesn't need", debian, func(w *world) {
			w.Add("h", w.host(w.key()), "MACs umac-128-etm@openssh.com")
			w.systemSSH = "MACs allows only"
		}},
		{"RSA with SHA-1 alone", debian, func(w *world) {
			key := sshuretest.NewKey(w.T, sshuretest.RSA)
			w.Add("h", w.host(key, "PubkeyAcceptedAlgorithms ssh-rsa"), "PubkeyAcceptedAlgorithms ssh-rsa")
		}},
		{"RSA with SHA-256 alone", daemons{sshuretest.OpenSSH105}, func(w *world) {
			w.Add("h", w.host(sshuretest.NewKey(w.T, sshuretest.RSA), "PubkeyAcceptedAlgorithms rsa-sha2-256"))
		}},
	})
}

func TestHostKeys(t *testing.T) {
	onFile := func(which int) setUp {
		return setUp{fmt.Sprint("key ", which, " of three on file"), capable, func(w *world) {
			keys := []*sshuretest.Key{w.key(), sshuretest.NewKey(w.T, sshuretest.ECDSA), sshuretest.NewKey(w.T, sshuretest.RSA)}
			host := w.start(sshuretest.Config{HostKeys: keys}).Endpoint
			host.HostKey = keys[which].PublicKey()
			w.Add("h", host, "UpdateHostKeys no")
		}}
	}
	certified := func(name, line string) setUp {
		return setUp{name, openSSH, func(w *world) {
			key, ca := w.key(), sshuretest.NewCA(w.T)
			cert := ca.Issue(w.T, key, ssh.Certificate{CertType: ssh.HostCert, ValidPrincipals: []string{"127.0.0.1"}})
			host := w.start(sshuretest.Config{HostKeys: []*sshuretest.Key{key}, Lines: []string{"HostCertificate " + cert.Path}})
			w.AddUnknown("h", host)
			w.Trust(strings.NewReplacer("CA", ca.Authorized(), "HOST", host.KnownHost()).Replace(line))
		}}
	}
	entry := func(pattern string, lines ...string) setUp {
		return setUp{"known as " + pattern, debian, func(w *world) {
			host := w.start(sshuretest.Config{})
			w.AddUnknown("h", host, lines...)
			w.Trust("a malformed line\n" + pattern + " " + string(ssh.MarshalAuthorizedKey(host.HostKey)))
		}}
	}
	matrix(t, []setUp{
		onFile(0), onFile(1), onFile(2),
		certified("a CA for every host and port", "@cert-authority * CA"),
		certified("a plain key on file while the host offers a certificate", "HOST"),
		entry("127.0.0.1"), entry("[127.0.0.1]:*"), entry("[127.0.*"), entry("WEB", "HostKeyAlias web"),
		{"accept-new", every, func(w *world) {
			w.AddUnknown("h", w.start(sshuretest.Config{}), "StrictHostKeyChecking accept-new")
			w.between = func() { w.WriteFile(".ssh/known_hosts", "") }
			w.after = func(string) { w.run("ssh", "-F", w.Config, "-o", "StrictHostKeyChecking=yes", "h", "true") }
		}},
		{"no checking and no file", debian, func(w *world) {
			w.AddUnknown("h", w.start(sshuretest.Config{}), "StrictHostKeyChecking no", "UserKnownHostsFile /dev/null")
		}},
	})
}

func TestRoutes(t *testing.T) {
	// relay is a ProxyCommand that connects to its last two words.
	relay := func(w *world) string { return sshuretest.Program(w.T, "nc.openbsd") }
	plain := func(w *world) *sshuretest.SSHD { return w.start(sshuretest.Config{}) }
	passedThrough := func(w *world, jumps ...*sshuretest.SSHD) {
		w.after = func(string) {
			for _, jump := range jumps {
				sshuretest.Eventually(w.T, "both clients logged in to the jump host", func() bool { return strings.Count(jump.Log(), "Accepted publickey") == 2 })
			}
		}
	}
	matrix(t, []setUp{
		{"two jumps, each with its own settings", openSSH, func(w *world) {
			first, second := plain(w), w.start(sshuretest.Config{Accounts: []sshuretest.Account{{Name: "bob", Keys: w.keys(1)}}})
			w.Add("first", first)
			w.Add("second", second, "ProxyJump nowhere.invalid")
			w.Add("h", plain(w), "ProxyJump first,second")
			passedThrough(w, first, second)
		}},
		{"a jump host with a jump host", debian, func(w *world) {
			first, second := plain(w), plain(w)
			w.Add("first", first)
			w.Add("second", second, "ProxyJump first")
			w.Add("h", plain(w), fmt.Sprintf("ProxyJump ssh://alice@second:%d", second.Port))
			passedThrough(w, first, second)
		}},
		{"as the jump host", capable, func(w *world) {
			w.Add("jump", plain(w))
			w.Add("h", sshuretest.NewSSHD(w.T, sshuretest.Config{}), "ProxyJump jump")
		}},
		{"behind a jump host with no shell", every, func(w *world) {
			w.Add("jump", sshuretest.NewSSHD(w.T, sshuretest.Config{Lines: []string{"MaxSessions 0"}}))
			w.Add("h", plain(w), "ProxyJump jump")
		}},
		{"the system's ssh on both sides of a jump", debian, func(w *world) {
			w.Add("jump", w.host(w.key(), sntrupOnly))
			w.Add("h", w.host(w.key(), sntrupOnly), "ProxyJump jump")
			w.systemSSH = "sntrup761"
		}},
		{"ProxyCommand", every, func(w *world) {
			host := plain(w)
			w.Add("h", host, "HostName unreachable.invalid", fmt.Sprintf("HostKeyAlias [127.0.0.1]:%d", host.Port), "ProxyCommand "+relay(w)+" 127.0.0.1 %p")
		}},
		{"ProxyCommand in a Match block", debian, func(w *world) {
			host := plain(w)
			w.Append(`Match originalhost other exec "false"`, "  Port 1", `Match final !host other !exec "false"`, fmt.Sprintf("  ProxyCommand %s %%h %d", relay(w), host.Port))
			w.Add("h", host, "Port 1", fmt.Sprintf("HostKeyAlias [127.0.0.1]:%d", host.Port))
			w.Append("Match all", "  IdentityFile "+host.Key.Path)
		}},
		{"ProxyCommand through ssh -W", debian, func(w *world) {
			jump := plain(w)
			w.Add("jump", jump)
			w.Add("h", plain(w), "ProxyCommand ssh -F "+w.Config+" -W %h:%p jump")
			passedThrough(w, jump)
		}},
		{"ProxyUseFdpass", debian, func(w *world) {
			w.Add("h", plain(w), "ProxyCommand "+relay(w)+" -F %h %p", "ProxyUseFdpass yes")
		}},
		{"IPv6", debian, func(w *world) {
			host := w.host(w.key(), "ListenAddress ::1", "ListenAddress 127.0.0.1")
			w.Add("h", host, "HostName ::1", fmt.Sprintf("HostKeyAlias [127.0.0.1]:%d", host.Port))
		}},
		{"a name with an address that refuses", debian, func(w *world) {
			host := plain(w)
			w.Add("h", host, "HostName localhost", fmt.Sprintf("HostKeyAlias [127.0.0.1]:%d", host.Port))
		}},
		{"BindAddress", debian, func(w *world) {
			w.Add("h", w.host(w.key(), "AllowUsers alice@127.0.0.9"), "BindAddress 127.0.0.9")
		}},
		{"a banner", openSSH, func(w *world) {
			w.Add("h", w.host(w.key(), "Banner "+w.WriteFile("banner", strings.Repeat("Authorised use only.\n", 200))))
		}},
		{"only an open ControlMaster", debian, func(w *world) {
			host := plain(w)
			w.Add("h", host, "ControlPath "+w.path("master"))
			sshuretest.Background(w.T, w.Command("ssh", "-F", w.Config, "-MN", "h"))
			sshuretest.Eventually(w.T, "the master is up", func() bool { return w.SSH("-O", "check", "h").Code == 0 })
			host.WriteFile("/home/alice/.ssh/authorized_keys", "", 0o600)
			w.systemSSH, w.after = "ControlMaster", func(string) { w.run("ssh", "-F", w.Config, "-O", "check", "h") }
		}},
	})
}
