package login

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/cpu"

	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/knownhosts"
	"github.com/sshure/sshure/sshconfig"
)

// ErrAlgorithm marks a key that the configuration or the server rules out.
var ErrAlgorithm = errors.New("algorithm not allowed")

// transportConfig returns the configured algorithms that x/crypto has. It would
// drop the others silently, and take a list left empty for its defaults.
func (h *handshake) transportConfig() (config ssh.Config, hostKeys []string) {
	safe, old := ssh.SupportedAlgorithms(), ssh.InsecureAlgorithms()
	keep := func(keyword sshconfig.Keyword, wanted []string, have ...[]string) []string {
		all := slices.Concat(have...)
		var kept, dropped []string
		for _, name := range wanted {
			if slices.Contains(all, name) {
				kept = append(kept, name)
			} else {
				dropped = append(dropped, name)
			}
		}
		if len(kept) == 0 {
			h.NeedsSSH = fmt.Sprintf("%s allows only %s", keyword, strings.Join(dropped, ","))
		} else if len(dropped) > 0 && h.Settings.IsSet(keyword) {
			h.Note(fmt.Sprintf("%s: not available here: %s", keyword, strings.Join(dropped, ",")))
		}
		return kept
	}
	s := h.Settings
	config.KeyExchanges = keep(sshconfig.KexAlgorithms, s.List(sshconfig.KexAlgorithms), safe.KeyExchanges, old.KeyExchanges, []string{"curve25519-sha256@libssh.org"})
	config.Ciphers = keep(sshconfig.Ciphers, s.List(sshconfig.Ciphers), safe.Ciphers, old.Ciphers)
	config.MACs = keep(sshconfig.MACs, s.List(sshconfig.MACs), safe.MACs, old.MACs)
	hostKeys = keep(sshconfig.HostKeyAlgorithms, h.HostKeyAlgorithms, safe.HostKeys, old.HostKeys)

	// With AES in hardware, GCM is several times as fast as ssh's first choice.
	if i := slices.Index(config.Ciphers, ssh.CipherAES128GCM); i > 0 && !h.Settings.IsSet(sshconfig.Ciphers) && (cpu.X86.HasAES || cpu.ARM64.HasAES) {
		config.Ciphers = slices.Insert(slices.Delete(config.Ciphers, i, i+1), 0, ssh.CipherAES128GCM)
	}
	if limit := s.Int(sshconfig.RekeyLimit); limit > 0 {
		// sshd takes no second key exchange before the login is over.
		config.RekeyThreshold = uint64(max(limit, 2*maxBanner))
	}
	return config, hostKeys
}

// Keyword returns the option that governs a failed negotiation, or "".
func Keyword(e *ssh.AlgorithmNegotiationError) sshconfig.Keyword {
	switch {
	case e.What == "key exchange":
		return sshconfig.KexAlgorithms
	case e.What == "host key":
		return sshconfig.HostKeyAlgorithms
	case strings.HasSuffix(e.What, "cipher"):
		return sshconfig.Ciphers
	case strings.HasSuffix(e.What, "MAC"):
		return sshconfig.MACs
	}
	return ""
}

// foreignAlgorithm says what ssh could agree on where x/crypto could not.
func (h *handshake) foreignAlgorithm(e *ssh.AlgorithmNegotiationError) string {
	wanted := []string{"zlib@openssh.com", "zlib"}
	switch keyword := Keyword(e); keyword {
	case "":
	case sshconfig.HostKeyAlgorithms:
		wanted = h.HostKeyAlgorithms
	default:
		wanted = h.Settings.List(keyword)
	}
	for _, name := range wanted {
		if slices.Contains(e.RequestedAlgorithms, name) {
			return "the server demands " + name
		}
	}
	return ""
}

// foreignHostKey says why the host's key is one for the system's ssh to check: the
// server would show it another key than us, or this one is beyond x/crypto.
func (h *handshake) foreignHostKey() string {
	if h.HostKey == nil {
		return ""
	}
	if key, err := pubkey.Parse(h.HostKey); err == nil && pubkey.Foreign(key) {
		return "the host has an unusual " + key.Type() + " key"
	}
	i := slices.IndexFunc(h.HostKeyAlgorithms, func(name string) bool { return slices.Contains(h.HostKeyOffer, name) })
	if i >= 0 && !slices.Contains(slices.Concat(ssh.SupportedAlgorithms().HostKeys, ssh.InsecureAlgorithms().HostKeys), h.HostKeyAlgorithms[i]) {
		return "the host's " + h.HostKeyAlgorithms[i] + " key comes first"
	}
	return ""
}

// sha1Certificates matches servers that announce SHA-2 for RSA, but take it for
// plain keys only.
var sha1Certificates = regexp.MustCompile(`OpenSSH_7\.[2-7]`)

// silentSHA2 is in the version of servers that take SHA-2 for RSA keys, and may
// not announce it.
const silentSHA2 = "OpenSSH_7.4"

// listsPerUser matches servers that may take more algorithms for one user than they
// announce at first. They tell ssh so in a second list, which x/crypto does not ask for.
var listsPerUser = regexp.MustCompile(`OpenSSH_(9\.[6-9]|[1-9]\d\.)`)

// A renamedKey has an algorithm for its type, which makes x/crypto use that
// algorithm whatever the server announces.
type renamedKey struct {
	ssh.PublicKey
	algorithm string
}

func (k renamedKey) Type() string { return k.algorithm }

// signatureAlgorithms returns the algorithms that key may sign with, in the configured order.
func (h *handshake) signatureAlgorithms(key ssh.PublicKey) ([]string, error) {
	plain := pubkey.Plain(key)
	if bits, least := pubkey.RSABits(key), h.Settings.Int(sshconfig.RequiredRSASize); bits > 0 && bits < least {
		return nil, fmt.Errorf("%w: RequiredRSASize asks for %d bits", ErrAlgorithm, least)
	}
	accepted := h.Settings.List(sshconfig.PubkeyAcceptedAlgorithms)
	var algorithms []string
	switch {
	case key.Type() == ssh.CertAlgoRSAv01 && sha1Certificates.MatchString(h.Version):
		algorithms = []string{ssh.KeyAlgoRSA}
	case plain.Type() == ssh.KeyAlgoRSA:
		for _, name := range accepted {
			if knownhosts.KeyType(name) == key.Type() {
				algorithms = append(algorithms, strings.TrimSuffix(name, pubkey.CertificateSuffix))
			}
		}
	case !slices.Contains(accepted, key.Type()):
	case pubkey.Foreign(plain):
		// x/crypto takes a certificate of a type that it lacks for a key of that name.
		algorithms = []string{key.Type()}
	default:
		algorithms = []string{plain.Type()}
	}
	if len(algorithms) == 0 {
		return nil, fmt.Errorf("%w: PubkeyAcceptedAlgorithms leaves out %s", ErrAlgorithm, key.Type())
	}
	return algorithms, nil
}
