package knownhosts

import (
	"encoding/base64"
	"errors"
	"strings"

	"golang.org/x/crypto/ssh"
)

// KeyType returns the type of the keys that sign with a host key algorithm.
// The two differ for RSA only.
func KeyType(algorithm string) string {
	switch algorithm {
	case ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSASHA512:
		return ssh.KeyAlgoRSA
	case ssh.CertAlgoRSASHA256v01, ssh.CertAlgoRSASHA512v01:
		return ssh.CertAlgoRSAv01
	}
	return algorithm
}

func encode(data []byte) string { return base64.StdEncoding.EncodeToString(data) }

// parseKey returns nil unless blob is a key of the stated type.
func parseKey(keyType, blob string) ssh.PublicKey {
	data, err := base64.StdEncoding.DecodeString(blob)
	if err != nil {
		return nil
	}
	if strings.HasPrefix(keyType, "ssh-mldsa") {
		return foreignKey{keyType, data}
	}
	key, err := ssh.ParsePublicKey(data)
	if err != nil || key.Type() != KeyType(keyType) {
		return nil
	}
	return key
}

// A foreignKey is of a type that OpenSSH reads and x/crypto does not. Skipping
// its line would turn a known host into a new one, whose key may be accepted.
type foreignKey struct {
	keyType string
	blob    []byte
}

func (k foreignKey) Type() string    { return k.keyType }
func (k foreignKey) Marshal() []byte { return k.blob }
func (k foreignKey) Verify([]byte, *ssh.Signature) error {
	return errors.ErrUnsupported
}
