package hostkey

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/knownhosts"
	"github.com/sshure/sshure/sshconfig"
)

// Kind says why a key is refused.
type Kind int

// The kinds of refusal.
const (
	Unknown Kind = iota
	Changed
	Revoked
	BadCertificate
	Weak // shorter than RequiredRSASize
)

// An Error is the refusal of a host key.
type Error struct {
	Kind   Kind
	Key    ssh.PublicKey // what the host presented
	Where  string        // the file and line on record, if any
	Reason string        // a clause that can stand alone
}

func (e *Error) Error() string {
	if e.Where == "" {
		return e.Reason
	}
	return e.Reason + " (" + e.Where + ")"
}

// A finding is what the files say about a key, before any policy applies.
type finding struct {
	problem *Error // nil if the key is trusted
	final   bool   // no setting lets the problem pass
	update  bool   // the user's own file holds the plain key under its full name

	// Under CheckHostIP:
	address        string
	addressNew     bool
	addressProblem *Error
}

// Inspect judges key by the files alone, and never asks or writes.
func (c *Check) Inspect(remote net.Addr, key ssh.PublicKey) error {
	f, err := c.inspect(remote, key)
	switch {
	case err != nil:
		return err
	case f.problem != nil:
		return f.problem
	case f.addressProblem != nil:
		return f.addressProblem
	}
	return nil
}

func (c *Check) refuse(kind Kind, key ssh.PublicKey, where, format string, args ...any) *Error {
	return &Error{Kind: kind, Key: key, Where: where, Reason: escape.Line(fmt.Sprintf(format, args...))}
}

func (c *Check) inspect(remote net.Addr, key ssh.PublicKey) (finding, error) {
	plain := pubkey.Plain(key)
	if pinned := c.options.Pinned; pinned != nil {
		if pubkey.Same(pubkey.Plain(pinned), plain) {
			return finding{}, nil
		}
		return finding{final: true, problem: c.refuse(Changed, key, "", "the host key of %s is %s, not the expected %s", c.name, Describe(key), Describe(pinned))}, nil
	}
	if bits, want := pubkey.RSABits(plain), c.settings.Int(sshconfig.RequiredRSASize); bits > 0 && bits < want {
		return finding{final: true, problem: c.refuse(Weak, key, c.settings.Origin(sshconfig.RequiredRSASize).String(), "the host's RSA key has %d bits, and RequiredRSASize is %d", bits, want)}, nil
	}
	for path, list := range c.revoked {
		if list.Contains(key) {
			return finding{final: true, problem: c.refuse(Revoked, key, path, "the host key %s is revoked", Describe(key))}, nil
		}
	}
	if c.Exempt(remote) {
		return finding{}, nil
	}
	entries, err := c.entries(c.name, "HOSTNAME", key)
	if err != nil {
		return finding{}, err
	}
	f := c.judge(c.name, entries, key)
	ip := ipOf(remote)
	address := knownhosts.Name(ip.String(), c.settings.Port)
	if pubkey.IsCertificate(key) || ip == nil || ip.IsLoopback() || address == c.name || !c.settings.Bool(sshconfig.CheckHostIP) {
		return f, nil
	}
	if entries, err = c.entries(address, "ADDRESS", key); err != nil {
		return finding{}, err
	}
	verdict, entry := knownhosts.Judge(entries, key)
	f.address, f.addressNew = address, verdict == knownhosts.Unknown
	if verdict == knownhosts.Changed {
		f.addressProblem = c.refuse(Changed, key, entry.Where(), "the host key of %s differs from the one on file for its address %s", c.name, address)
	}
	return f, nil
}

// Exempt reports whether NoHostAuthenticationForLocalhost covers the host at remote.
func (c *Check) Exempt(remote net.Addr) bool {
	return ipOf(remote).IsLoopback() && c.settings.Bool(sshconfig.NoHostAuthenticationForLocalhost) && c.settings.Get(sshconfig.HostKeyAlias) == ""
}

func ipOf(remote net.Addr) net.IP {
	if tcp, ok := remote.(*net.TCPAddr); ok {
		return tcp.IP
	}
	return nil
}

// judge looks for a reason to trust key in ssh's order: under the name, then
// under the name without its port, and for a certificate, then as a plain key.
func (c *Check) judge(name string, entries []knownhosts.Entry, key ssh.PublicKey) finding {
	cert := pubkey.Certificate(key)
	verdict, entry := knownhosts.Judge(entries, key)
	var f finding
	switch verdict {
	case knownhosts.Banned:
		return finding{problem: c.refuse(Revoked, key, entry.Where(), "the host key %s is revoked", Describe(key))}
	case knownhosts.Changed:
		return finding{problem: c.refuse(Changed, key, entry.Where(), "the host key of %s has changed: it is now %s, and was %s", name, Describe(key), Describe(entry.Key))}
	case knownhosts.Trusted:
		if cert == nil {
			return finding{update: name == c.name && slices.Contains(c.paths(sshconfig.UserKnownHostsFile), entry.File)}
		}
		err := c.checkCertificate(key)
		if err == nil {
			return finding{}
		}
		f.problem = c.refuse(BadCertificate, key, entry.Where(), "the host certificate of %s %v", name, err)
		// ssh records nothing for a host that the command answers for.
		f.final = entry.File == string(sshconfig.KnownHostsCommand)
	case knownhosts.Unknown:
		f.problem = c.refuse(Unknown, key, "", "the host key of %s is not known: %s", name, Describe(key))
		if bare := c.principal(); bare != name {
			bareEntries, _ := c.entries(bare, "", nil)
			switch other := c.judge(bare, bareEntries, key); {
			case other.problem == nil, other.problem.Kind == Revoked && c.mode() == modeOff:
				return other
			case other.problem.Kind == BadCertificate:
				f.problem = other.problem
			}
		}
	}
	if cert == nil {
		return f
	}
	if !c.allows(cert.Key) {
		f.final = true
		return f
	}
	if plain := c.judge(name, entries, cert.Key); plain.problem == nil || plain.problem.Kind != Unknown {
		return plain
	}
	return f
}

// checkCertificate's error completes the sentence "the certificate ...".
func (c *Check) checkCertificate(key ssh.PublicKey) error {
	cert := pubkey.Certificate(key)
	now := uint64(time.Now().Unix())                                                           //nolint:gosec // after 1970
	date := func(t uint64) string { return time.Unix(int64(t), 0).Format("2006-01-02 15:04") } //nolint:gosec // only shown
	principals := cert.ValidPrincipals
	if len(principals) == 0 && c.verifier.takesUnnamed() {
		principals = []string{"*"}
	}
	listed := slices.IndexFunc(principals, func(p string) bool { return sshconfig.Match(c.principal(), p) })
	switch {
	case cert.CertType != ssh.HostCert:
		return errors.New("is a user certificate")
	case now < cert.ValidAfter:
		return fmt.Errorf("is not valid until %s", date(cert.ValidAfter))
	case now >= cert.ValidBefore:
		return fmt.Errorf("expired on %s", date(cert.ValidBefore))
	case len(principals) == 0:
		return errors.New("lists no principals, which OpenSSH refuses since 10.3")
	case listed < 0:
		return fmt.Errorf("is for %.200s, not for %s", strings.Join(cert.ValidPrincipals, ", "), c.principal())
	case pubkey.Foreign(key):
		return errors.New("can be checked only by the system's ssh")
	case len(cert.CriticalOptions) > 0:
		return errors.New("has critical options, and none are defined for hosts")
	case !slices.Contains(c.settings.List(sshconfig.CASignatureAlgorithms), cert.Signature.Format):
		return fmt.Errorf("is signed with %.80s, which CASignatureAlgorithms does not allow", cert.Signature.Format)
	}
	if err := checkSignature(cert, principals[listed]); err != nil {
		return fmt.Errorf("is invalid: %w", err)
	}
	return nil
}

func checkSignature(cert *ssh.Certificate, principal string) error {
	if len(cert.ValidPrincipals) > 0 {
		return new(ssh.CertChecker).CheckCert(principal, cert)
	}
	// CheckCert refuses one without principals. The signature, with its length in
	// front, is a certificate's last field and covers all the others.
	whole := cert.Marshal()
	return cert.SignatureKey.Verify(whole[:len(whole)-4-len(ssh.Marshal(cert.Signature))], cert.Signature)
}

// Describe returns a key's type and fingerprint. A certificate counts as its key.
func Describe(key ssh.PublicKey) string {
	key = pubkey.Plain(key)
	return key.Type() + " " + ssh.FingerprintSHA256(key)
}
