package doctor_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/sshuretest"
)

func scenarios() []scenario {
	return slices.Concat(routeScenarios, hostKeyScenarios, credentialScenarios, refusalScenarios, insideScenarios, afterLoginScenarios, needScenarios)
}

var routeScenarios = []scenario{
	// An empty label fails without a question to any name server.
	{cause: sshure.NameNotFound, setup: func(s *scene) { s.set("HostName web..invalid") }},
	{cause: sshure.ConnectionRefused, setup: func(s *scene) { s.host.Port = sshuretest.FreePort(s.T) }},
	{cause: sshure.ConnectionRefused, name: "at the jump host", hop: "bastion", setup: func(s *scene) {
		s.home.Add("bastion", s.host, fmt.Sprint("Port ", sshuretest.FreePort(s.T)))
		s.set("ProxyJump bastion")
	}},
	{cause: sshure.ConnectionRefused, name: "behind the jump host", says: "bastion", setup: func(s *scene) {
		s.home.Add("bastion", s.host)
		s.set("ProxyJump bastion", fmt.Sprint("Port ", sshuretest.FreePort(s.T)))
	}},
	{cause: sshure.ConnectionTimeout, setup: func(s *scene) {
		relay := sshuretest.NewRelay(s.T, s.host)
		relay.Stall()
		s.host = relay.Endpoint
		s.set("ConnectTimeout 1")
	}},
	{cause: sshure.NotSSH, says: "HTTP/1.1 400", setup: func(s *scene) {
		s.host.Port = serve(s.T, func(conn net.Conn) {
			fmt.Fprint(conn, "HTTP/1.1 400 Bad Request\r\n\r\n")
			_ = conn.(*net.TCPConn).CloseWrite()
			_, _ = io.Copy(io.Discard, conn)
		})
	}},
	{cause: sshure.Throttled, setup: func(s *scene) {
		server := s.own(sshuretest.Config{Daemon: sshuretest.OpenSSH105, Lines: []string{"PerSourcePenalties authfail:600"}})
		if _, err := ssh.Dial("tcp", server.Addr(), server.ClientConfig(ssh.PublicKeys(s.newKey()))); err == nil {
			s.Fatal("a new key got in")
		}
		sshuretest.Eventually(s.T, "the ban", func() bool {
			return strings.Contains(server.Log(), "active penalty") || strings.Contains(server.Log(), "activating")
		})
	}},
	{cause: sshure.ProxyFailed, says: "token has lapsed", setup: func(s *scene) { s.set(`ProxyCommand sh -c 'echo the token has lapsed >&2; exit 3'`) }},
	{cause: sshure.NoCommonAlgorithm, says: "aes256-cbc", setup: func(s *scene) { s.own(sshuretest.Config{Lines: []string{"Ciphers aes256-cbc"}}) }},
}

var hostKeyScenarios = []scenario{
	{cause: sshure.HostKeyUnknown, says: "sshure trust web", setup: func(s *scene) { s.unknown = true }},
	{cause: sshure.HostKeyUnknown, name: "on a malformed line", says: "known_hosts:1", setup: func(s *scene) {
		s.unknown = true
		s.home.Trust(s.host.KnownHost()[:50])
	}},
	{cause: sshure.HostKeyChanged, says: "known_hosts:1", setup: func(s *scene) { s.host.HostKey = s.newKey().PublicKey() }},
	{cause: sshure.HostKeyRevoked, says: "known_hosts:1", setup: func(s *scene) { s.home.Trust("@revoked " + s.host.KnownHost()) }},
	{cause: sshure.HostCertificateInvalid, says: "elsewhere", setup: func(s *scene) {
		key := s.newKey()
		cert := s.ca.Issue(s.T, key, ssh.Certificate{CertType: ssh.HostCert, ValidPrincipals: []string{"elsewhere"}})
		s.own(sshuretest.Config{HostKeys: []*sshuretest.Key{key}, Lines: []string{"HostCertificate " + cert.Path}})
		s.unknown = true
		s.home.Trust("@cert-authority * " + s.ca.Authorized())
	}},
}

var credentialScenarios = []scenario{
	{cause: sshure.NoCredentials, setup: func(s *scene) { s.set("IdentityFile none") }},
	{cause: sshure.KeyUnreadable, name: "cut short", setup: func(s *scene) { s.keyFile(s.key.PEM(s.T, "")[:200]) }},
	{cause: sshure.KeyUnreadable, name: "open to others", says: "chmod 600", setup: func(s *scene) {
		if err := os.Chmod(s.keyFile(s.key.PEM(s.T, "")), 0o644); err != nil {
			s.Fatal(err)
		}
	}},
	{cause: sshure.KeyNeedsPassphrase, says: "ssh-add", setup: func(s *scene) { s.keyFile(s.key.PEM(s.T, "secret")) }},
	{cause: sshure.AgentUnreachable, setup: func(s *scene) { s.set("IdentityFile none", "IdentityAgent "+s.home.Dir+"/gone.sock") }},
	{cause: sshure.AgentRefused, setup: func(s *scene) { s.faultyAgent(nil) }},
	{cause: sshure.BadSignature, setup: func(s *scene) { s.faultyAgent(s.newKey()) }},
}

var refusalScenarios = []scenario{
	{cause: sshure.KeyRefused, unsure: true, says: "--via", setup: wrongKey},
	{cause: sshure.KeyRefused, name: "for bad modes, from outside", unsure: true, user: "openhome"},
	{cause: sshure.PasswordRefused, unsure: true, user: "passwordonly", password: "wrong"},
	{cause: sshure.PasswordNotAllowed, user: "keysonly", password: password, setup: func(s *scene) { s.set("IdentityFile none") }},
	{cause: sshure.PublicKeyNotAllowed, user: "passwordonly"},
	{cause: sshure.TooManyKeys, says: "IdentitiesOnly", setup: func(s *scene) {
		for range 6 {
			wrongKey(s)
		}
		s.set("IdentityFile " + s.key.Path)
	}},
	{cause: sshure.SecondFactorRequired, user: "twofactor", says: "password"},
	{cause: sshure.RootLoginDisabled, unsure: true, user: "root"},
	{cause: sshure.CertificateExpired, setup: func(s *scene) { s.certify(s.ca, ssh.Certificate{ValidBefore: hoursFromNow(-3)}) }},
	{cause: sshure.CertificateNotYetValid, setup: func(s *scene) { s.certify(s.ca, ssh.Certificate{ValidAfter: hoursFromNow(3)}) }},
	{cause: sshure.CertificatePrincipal, unsure: true, setup: func(s *scene) { s.certify(s.ca, ssh.Certificate{ValidPrincipals: []string{"bob"}}) }},
	{cause: sshure.CertificateRefused, unsure: true, setup: foreignCertificate},
}

var insideScenarios = []scenario{
	{cause: sshure.KeyNotAuthorized, via: "admin", says: "/home/alice/.ssh/authorized_keys", setup: wrongKey},
	{cause: sshure.KeyNotAuthorized, name: "in the file that sshd reads", via: "admin", user: "moved", says: "/etc/ssh/keys/moved"},
	{cause: sshure.KeyNotAuthorized, name: "on a wrapped line", via: "admin", user: "wrapped", says: "cannot use"},
	{cause: sshure.KeyRefused, name: "out of the other user's sight", unsure: true, via: "limited", says: "passwordless sudo", setup: wrongKey},
	{cause: sshure.KeyRefused, name: "to the other user too", unsure: true, via: "denied", says: "cannot log in either", setup: wrongKey},
	{cause: sshure.KeyRestricted, name: "by from", via: "admin", user: "office", says: "authorized_keys:1"},
	{cause: sshure.KeyRestricted, name: "by expiry-time", via: "admin", user: "lapsed", says: "expired"},
	{cause: sshure.KeyRestricted, name: "by a mistyped option", via: "admin", user: "typo", says: "no-agent-fowarding"},
	{cause: sshure.KeyRestricted, name: "in a file that a wildcard names", via: "root", says: "/etc/ssh/alice.d/old key:1", setup: func(s *scene) {
		keys := []*sshuretest.Key{s.key}
		s.own(sshuretest.Config{
			Daemon: sshuretest.OpenSSH105, Accounts: []sshuretest.Account{{Name: "alice", Keys: keys}, {Name: "root", Keys: keys}},
			Lines: []string{"PerSourcePenalties no", "Match User alice", "AuthorizedKeysFile /etc/ssh/%u.d/*"},
			Setup: `mkdir /etc/ssh/alice.d; sed 's/^/expiry-time="20200101" /' /root/.ssh/authorized_keys >'/etc/ssh/alice.d/old key'`,
		})
	}},
	{cause: sshure.KeyRestricted, name: "by RevokedKeys", via: "admin", user: "revoked", says: "/etc/ssh/revoked"},
	{cause: sshure.KeyRestricted, name: "by algorithm", via: "admin", user: "ecdsaonly", says: "PubkeyAcceptedAlgorithms"},
	{cause: sshure.BadPermissions, name: "of the home, without sudo", via: "alice", user: "openhome", says: "chmod go-w /home/openhome"},
	{cause: sshure.BadPermissions, name: "of the file", via: "admin", user: "openfile", says: "chmod go-w /home/openfile/.ssh/authorized_keys"},
	{cause: sshure.BadPermissions, name: "with another owner", via: "admin", user: "foreign", says: "chown foreign"},
	{cause: sshure.BadPermissions, name: "closed to the account", via: "admin", user: "rootowned", says: "cannot read"},
	{cause: sshure.UserNotAllowed, name: "by name", via: "admin", user: "denied", says: "sshd_config:"},
	{cause: sshure.UserNotAllowed, name: "by group", via: "admin", user: "contractor", says: "DenyGroups"},
	{cause: sshure.UserNotAllowed, name: "for want of a shell", via: "admin", user: "noshell", says: "/bin/gone"},
	{cause: sshure.NoSuchUser, via: "alice", user: "nobody2"},
	{cause: sshure.AccountLocked, name: "by its end date", via: "admin", user: "ended", says: "chage -E"},
	{cause: sshure.AccountLocked, name: "by day zero", via: "root", says: "chage -E", setup: func(s *scene) {
		keys := []*sshuretest.Key{s.key}
		s.own(sshuretest.Config{Lines: []string{"UsePAM no"}, Accounts: []sshuretest.Account{{Name: "alice", Keys: keys}, {Name: "root", Keys: keys}}, Setup: "chage -E 0 alice"})
	}},
	{cause: sshure.AccountLocked, name: "without PAM", via: "root", says: "usermod", setup: func(s *scene) {
		keys := []*sshuretest.Key{s.key}
		s.own(sshuretest.Config{Lines: []string{"UsePAM no"}, Accounts: []sshuretest.Account{{Name: "alice", Keys: keys}, {Name: "root", Keys: keys}}, Setup: "usermod -p '!' alice"})
	}},
	{cause: sshure.RootLoginDisabled, name: "seen from inside", via: "admin", user: "root", says: "PermitRootLogin no"},
	{cause: sshure.CANotTrusted, via: "admin", says: "TrustedUserCAKeys", setup: foreignCertificate},
	{cause: sshure.CertificatePrincipal, name: "seen from inside", via: "admin", user: "mapped", says: "deployers", setup: func(s *scene) { s.certify(s.ca, ssh.Certificate{}) }},
	{cause: sshure.CertificateRefused, name: "by source-address", via: "admin", says: "192.0.2.0/24", setup: func(s *scene) {
		s.certify(s.ca, ssh.Certificate{Permissions: ssh.Permissions{CriticalOptions: map[string]string{"source-address": "192.0.2.0/24"}}})
	}},
}

var afterLoginScenarios = []scenario{
	{cause: sshure.ForcedCommand, user: "forced", says: "backups only"},
	{cause: sshure.ForcedCommand, name: "for SFTP", user: "sftponly"},
	{cause: sshure.LoginDisabled, name: "by the shell", user: "nologin"},
	{cause: sshure.LoginDisabled, name: "by a file, with PAM", says: "Back at noon", setup: func(s *scene) { s.own(sshuretest.Config{Setup: "echo Back at noon >/etc/nologin"}) }},
	{cause: sshure.LoginDisabled, name: "by a file, without PAM", says: "Back at noon", setup: func(s *scene) {
		s.own(sshuretest.Config{Lines: []string{"UsePAM no"}, Setup: "echo Back at noon >/etc/nologin"})
	}},
	{cause: sshure.PasswordExpired, user: "stale"},
}

var needScenarios = []scenario{
	{cause: sshure.SudoMissing, need: "sudo", ssh: sudo, setup: func(s *scene) {
		s.own(sshuretest.Config{Setup: `while path=$(command -v sudo); do rm "$path"; hash -r; done`})
	}},
	{cause: sshure.SudoNeedsPassword, need: "sudo", ssh: sudo, user: "sudoer"},
	{cause: sshure.SudoDenied, need: "sudo", ssh: sudo, user: "sudoer", password: password, setup: func(s *scene) {
		s.own(sshuretest.Config{Accounts: []sshuretest.Account{{Name: "alice", Keys: []*sshuretest.Key{s.key}, Password: password}}})
	}},
	{cause: sshure.SFTPUnavailable, name: "for want of its program", need: "sftp", ssh: sftp, setup: func(s *scene) {
		s.own(sshuretest.Config{Lines: []string{"Subsystem sftp /usr/lib/gone"}})
	}},
	{cause: sshure.SFTPUnavailable, name: "behind noise", need: "sftp", user: "noisy", says: "Welcome aboard", ssh: sftp},
	{cause: sshure.ForwardingProhibited, name: "to a port", user: "noforward", says: "AllowTcpForwarding no", setup: needPort},
	{cause: sshure.ForwardingProhibited, name: "to a socket", need: "socket:/run/open.sock", ssh: forward("/run/open.sock"), user: "noforward", says: "sshd_config:"},
	{cause: sshure.ForwardingProhibited, name: "by the key's line", need: "socket:/run/open.sock", ssh: forward("/run/open.sock"), user: "restricted", says: "authorized_keys:1"},
	{cause: sshure.SocketMissing, need: "docker", ssh: forward("/var/run/docker.sock")},
	{cause: sshure.SocketMissing, name: "left over", need: "socket:/run/dead.sock", ssh: forward("/run/dead.sock"), says: "nothing listens"},
	{cause: sshure.SocketDenied, need: "socket:/run/closed.sock", ssh: forward("/run/closed.sock")},
	{cause: sshure.PortClosed, setup: needPort},
	{cause: sshure.CommandMissing, need: "command:no such", ssh: []string{"ssh", "web", "'no such'"}},
	{cause: sshure.PathNotWritable, need: "write:/etc", ssh: []string{"ssh", "web", "touch /etc/probe"}},
}

var (
	sudo = []string{"ssh", "web", "sudo -n true"}
	sftp = []string{"sftp", "-b", "/dev/null", "web"}
)

// forward needs an ssh that takes a socket's path for -W.
func forward(to string) []string { return []string{"conda/openssh-10.5/bin/ssh", "-W", to, "web"} }

// needPort needs a port that nothing listens on.
func needPort(s *scene) {
	address := fmt.Sprint("127.0.0.1:", sshuretest.FreePort(s.T))
	s.scenario.need, s.scenario.ssh = "tcp:"+address, forward(address)
}

func wrongKey(s *scene) { s.set("IdentityFile " + s.newKey().Path) }

func foreignCertificate(s *scene) { s.certify(sshuretest.NewCA(s.T), ssh.Certificate{}) }

func hoursFromNow(n int64) uint64 { return uint64(time.Now().Unix() + n*3600) }

func (s *scene) newKey() *sshuretest.Key { return sshuretest.NewKey(s.T, sshuretest.Ed25519) }

// own gives the scenario a server of its own.
func (s *scene) own(config sshuretest.Config) *sshuretest.SSHD {
	server := sshuretest.NewSSHD(s.T, config)
	s.host = server.Endpoint
	return server
}

func (s *scene) keyFile(content string) string {
	path := s.home.WriteFile("key", content)
	s.set("IdentityFile " + path)
	return path
}

// certify logs in with a certificate for a key that the host does not list.
func (s *scene) certify(ca sshuretest.CA, template ssh.Certificate) {
	if template.ValidPrincipals == nil {
		template.ValidPrincipals = []string{s.host.User}
	}
	key := s.newKey()
	s.set("IdentityFile "+key.Path, "CertificateFile "+ca.Issue(s.T, key, template).Path)
}

// faultyAgent lists the right key, and signs with another or not at all.
func (s *scene) faultyAgent(signer *sshuretest.Key) {
	keys := agent.NewKeyring()
	if err := keys.Add(agent.AddedKey{PrivateKey: s.key.Private}); err != nil {
		s.Fatal(err)
	}
	s.set("IdentityFile none", "IdentityAgent "+sshuretest.ServeAgent(s.T, misSigner{keys, signer}).Socket)
}

type misSigner struct {
	agent.Agent
	signer *sshuretest.Key
}

func (a misSigner) Sign(_ ssh.PublicKey, data []byte) (*ssh.Signature, error) {
	if a.signer == nil {
		return nil, os.ErrPermission
	}
	return a.signer.Sign(nil, data)
}
