package pubkey

import (
	"bytes"
	"crypto/dsa" //nolint:staticcheck // Only where HostKeyAlgorithms asks for it.
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"math/big"
	"strings"

	"golang.org/x/crypto/ssh"
)

// DSA is the type of key that OpenSSH read until 9.9.
const DSA = "ssh-dss"

// CertificateSuffix ends the type of every certificate.
const CertificateSuffix = "-cert-v01@openssh.com"

const mldsa = "ssh-mldsa44-ed25519@openssh.com"

// fieldCounts says how many strings make up a key of each type.
var fieldCounts = map[string]int{
	DSA: 4, mldsa: 1, ssh.KeyAlgoRSA: 2, ssh.KeyAlgoED25519: 1, ssh.KeyAlgoSKED25519: 2, ssh.KeyAlgoSKECDSA256: 3,
	ssh.KeyAlgoECDSA256: 2, ssh.KeyAlgoECDSA384: 2, ssh.KeyAlgoECDSA521: 2,
}

var errMalformed = errors.New("not a public key")

// A foreign key is one that OpenSSH reads and x/crypto does not, or not byte for
// byte: another type, an RSA key with a large exponent, or a certificate that holds
// one of those or spells its options in another way.
type foreign struct {
	kind   string
	blob   []byte
	fields [][]byte
	cert   *ssh.Certificate
}

// Parse reads a key or a certificate in its wire form.
func Parse(blob []byte) (ssh.PublicKey, error) {
	key, err := ssh.ParsePublicKey(blob)
	if err == nil && (!IsCertificate(key) || bytes.Equal(key.Marshal(), blob)) {
		return key, nil
	}
	head, rest := cut(blob, 1)
	if head == nil {
		return nil, errMalformed
	}
	f := &foreign{kind: string(head[0]), blob: blob}
	switch {
	case strings.HasSuffix(f.kind, CertificateSuffix):
		if f.cert = parseCertificate(PlainType(f.kind), rest); f.cert != nil {
			return f, nil
		}
	case f.kind == DSA, f.kind == mldsa, f.kind == ssh.KeyAlgoRSA:
		if f.fields, rest = cut(rest, fieldCounts[f.kind]); f.fields != nil && len(rest) == 0 {
			return f, nil
		}
	}
	return nil, errMalformed
}

// ParseText returns the first key in the text of a .pub file, or nil.
func ParseText(text string) ssh.PublicKey {
	for line := range strings.Lines(text) {
		fields := append(strings.Fields(line), "", "")
		blob, _ := base64.StdEncoding.DecodeString(fields[1])
		if key, err := Parse(blob); err == nil && !strings.HasPrefix(fields[0], "#") {
			return key
		}
	}
	return nil
}

// Foreign reports whether x/crypto cannot check what key signs or certifies.
func Foreign(key ssh.PublicKey) bool {
	_, ok := key.(*foreign)
	return ok
}

// PlainType returns the type of the key in a certificate of the given type, and any
// other type as it is.
func PlainType(kind string) string {
	kind, certified := strings.CutSuffix(kind, CertificateSuffix)
	if certified && fieldCounts[kind] == 0 {
		return kind + "@openssh.com"
	}
	return kind
}

// parseCertificate leaves out the nonce and the signature (PROTOCOL.certkeys).
func parseCertificate(kind string, data []byte) *ssh.Certificate {
	_, start := cut(data, 1) // the nonce
	_, rest := cut(start, fieldCounts[kind])
	var body struct {
		Serial                                                 uint64
		Type                                                   uint32
		ID                                                     string
		Principals                                             []byte
		After, Before                                          uint64
		Options, Extensions, Reserved, Authority, RawSignature []byte
	}
	if fieldCounts[kind] == 0 || ssh.Unmarshal(rest, &body) != nil {
		return nil
	}
	if head, _ := cut(body.Authority, 1); head == nil || bytes.HasSuffix(head[0], []byte(CertificateSuffix)) {
		return nil
	}
	key, keyErr := Parse(append(ssh.Marshal(struct{ Kind string }{kind}), start[:len(start)-len(rest)]...))
	authority, authorityErr := Parse(body.Authority)
	if keyErr != nil || authorityErr != nil {
		return nil
	}
	cert := &ssh.Certificate{Key: key, SignatureKey: authority, Serial: body.Serial, CertType: body.Type, KeyId: body.ID, ValidAfter: body.After, ValidBefore: body.Before}
	cert.CriticalOptions, cert.Extensions = parseOptions(body.Options), parseOptions(body.Extensions)
	for name, rest := cut(body.Principals, 1); name != nil; name, rest = cut(rest, 1) {
		cert.ValidPrincipals = append(cert.ValidPrincipals, string(name[0]))
	}
	return cert
}

func parseOptions(data []byte) map[string]string {
	options := map[string]string{}
	for pair, rest := cut(data, 2); pair != nil; pair, rest = cut(rest, 2) {
		value, _ := cut(pair[1], 1)
		options[string(pair[0])] = string(bytes.Join(value, nil))
	}
	return options
}

// cut takes n strings off data. It returns nothing if there are fewer.
func cut(data []byte, n int) (fields [][]byte, rest []byte) {
	for range n {
		var next struct {
			Field []byte
			Rest  []byte `ssh:"rest"`
		}
		if ssh.Unmarshal(data, &next) != nil {
			return nil, nil
		}
		fields, data = append(fields, next.Field), next.Rest
	}
	return fields, data
}

func (f *foreign) Type() string    { return f.kind }
func (f *foreign) Marshal() []byte { return f.blob }

// Verify serves DSA alone (RFC 4253, section 6.6), so that a host can prove such a key.
func (f *foreign) Verify(data []byte, signature *ssh.Signature) error {
	if f.kind != DSA {
		return errors.ErrUnsupported
	}
	const modulusBits, half = 1024, 20
	number := func(b []byte) *big.Int { return new(big.Int).SetBytes(b) }
	key := dsa.PublicKey{Parameters: dsa.Parameters{P: number(f.fields[0]), Q: number(f.fields[1]), G: number(f.fields[2])}, Y: number(f.fields[3])}
	sum := sha1.Sum(data)
	if signature.Format != DSA || len(signature.Blob) != 2*half || key.P.BitLen() != modulusBits || key.Q.BitLen() != 8*half ||
		!dsa.Verify(&key, sum[:], number(signature.Blob[:half]), number(signature.Blob[half:])) {
		return errors.New("the signature does not verify")
	}
	return nil
}
