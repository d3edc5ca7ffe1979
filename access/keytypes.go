package access

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/keyring"
)

type keyType struct {
	algorithm string
	private   func() (crypto.PrivateKey, error)
}

// keyTypes are in order of preference.
var keyTypes = []keyType{
	{ssh.KeyAlgoED25519, func() (crypto.PrivateKey, error) {
		_, private, err := ed25519.GenerateKey(rand.Reader)
		return private, err
	}},
	{ssh.KeyAlgoECDSA256, func() (crypto.PrivateKey, error) { return ecdsa.GenerateKey(elliptic.P256(), rand.Reader) }},
	{ssh.KeyAlgoRSASHA512, func() (crypto.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 4096) }},
}

func (t keyType) generate() (keyring.Key, error) {
	private, err := t.private()
	if err != nil {
		return keyring.Key{}, err
	}
	return keyring.NewKey(private, keyring.Pending)
}
