package knownhosts

import (
	"encoding/base64"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/pubkey"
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
	key, err := pubkey.Parse(data)
	if err != nil || key.Type() != KeyType(keyType) {
		return nil
	}
	return key
}
