package master

import (
	"regexp"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/pubkey"
)

// A Log is what ssh wrote at LogLevel DEBUG1.
type Log string

var (
	keyLine     = regexp.MustCompile(`^debug1: Offering public key: (.*) (\S+) (SHA256:\S+)`)
	methodLine  = regexp.MustCompile(`(?m)^(?:Authenticated to .* using "([^"]+)"|debug1: Authentication succeeded \(([^)]+)\))`)
	suspectLine = regexp.MustCompile(`(?m)^Offending \S+ key in |REVOKED HOST KEY DETECTED`)
	methodsLine = regexp.MustCompile(`(?m)^debug1: Authentications that can continue: (\S+)`)
)

// A Key is one that ssh offered.
type Key struct {
	Name, fingerprint string
	certificate       bool
	// Known means that the server said it would take the key, and Partial that it
	// did and wanted more.
	Known, Partial bool
	// Refused means that the server said it would not.
	Refused bool
}

// Is reports whether ssh would name key, which may be nil, as it names k.
func (k Key) Is(key ssh.PublicKey) bool {
	return key != nil && pubkey.Fingerprint(key) == k.fingerprint && pubkey.IsCertificate(key) == k.certificate
}

// Keys returns the keys that ssh offered, in order.
func (l Log) Keys() []Key {
	var keys []Key
	// last is the key that the server is answering about.
	last := new(Key)
	for line := range strings.Lines(string(l)) {
		switch m := keyLine.FindStringSubmatch(line); {
		case m != nil:
			keys = append(keys, Key{Name: m[1], certificate: strings.HasSuffix(m[2], "-CERT"), fingerprint: m[3]})
			last = &keys[len(keys)-1]
		case strings.HasPrefix(line, "debug1: Server accepts key: "):
			last.Known = true
		case methodsLine.MatchString(line), strings.Contains(line, "Too many authentication failures"):
			last.Refused = !last.Known
		case strings.HasPrefix(line, `Authenticated using "publickey" with partial success`):
			last.Partial = last.Known
		case strings.HasPrefix(line, "debug1: Trying private key: "):
			last = new(Key)
		}
	}
	return keys
}

// Methods returns the methods that the server offered first.
func (l Log) Methods() []string {
	if m := methodsLine.FindStringSubmatch(string(l)); m != nil {
		return strings.Split(m[1], ",")
	}
	return nil
}

// Method returns the method that finished the login, or "".
func (l Log) Method() string {
	if m := methodLine.FindStringSubmatch(string(l)); m != nil {
		return m[1] + m[2]
	}
	return ""
}

// Guessed reports whether ssh signed with a key that it did not offer first, and
// so did not name.
func (l Log) Guessed() bool {
	return strings.LastIndex(string(l), "debug1: Trying private key: ") > strings.LastIndex(string(l), "debug1: Server accepts key: ")
}

// Suspect reports whether known_hosts has another key for the host, or revokes this one.
func (l Log) Suspect() bool { return suspectLine.MatchString(string(l)) }

// Denied reports whether the server turned every credential down.
func (l Log) Denied() bool { return strings.Contains(string(l), ": Permission denied (") }

// Complaints returns the last few lines that ssh shows without -v.
func (l Log) Complaints() string {
	var lines []string
	for line := range strings.Lines(string(l)) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "debug") && !strings.HasPrefix(line, "OpenSSH_") {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines[max(0, len(lines)-3):], "; ")
}
