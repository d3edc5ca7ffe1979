package sshuretest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/pem"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
)

// A KeyType is a kind of key, named as by ssh-keygen -t.
type KeyType string

// The kinds of key that [NewKey] makes.
const (
	Ed25519 KeyType = "ed25519"
	ECDSA   KeyType = "ecdsa"
	RSA     KeyType = "rsa"
)

// A Key is a new private key, in memory and on disk.
type Key struct {
	ssh.Signer
	Private crypto.Signer
	Path    string // an OpenSSH key file, with Path+".pub" beside it
}

// NewKey makes a key.
func NewKey(t testing.TB, kind KeyType) *Key {
	t.Helper()
	var key Key
	var err error
	switch kind {
	case Ed25519:
		_, key.Private, err = ed25519.GenerateKey(rand.Reader)
	case ECDSA:
		key.Private, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	case RSA:
		key.Private, err = rsa.GenerateKey(rand.Reader, 2048)
	default:
		t.Fatalf("sshuretest: unknown key type %q", kind)
	}
	must(t, err)
	key.Signer, err = ssh.NewSignerFromSigner(key.Private)
	must(t, err)
	key.Path = filepath.Join(TempDir(t), "id_"+string(kind))
	writeFile(t, key.Path, key.PEM(t, ""), 0o600)
	writeFile(t, key.Path+".pub", key.Authorized(), 0o644)
	return &key
}

// Authorized returns the key's line for authorized_keys, with its newline.
func (k *Key) Authorized() string { return string(ssh.MarshalAuthorizedKey(k.PublicKey())) }

// Fingerprint returns the key's SHA-256 fingerprint.
func (k *Key) Fingerprint() string { return ssh.FingerprintSHA256(k.PublicKey()) }

// PEM returns the content of an OpenSSH key file, encrypted unless the
// passphrase is empty.
func (k *Key) PEM(t testing.TB, passphrase string) string {
	t.Helper()
	block, err := ssh.MarshalPrivateKey(k.Private, "")
	if passphrase != "" {
		block, err = ssh.MarshalPrivateKeyWithPassphrase(k.Private, "", []byte(passphrase))
	}
	must(t, err)
	return string(pem.EncodeToMemory(block))
}

// A CA signs certificates.
type CA struct{ *Key }

// NewCA makes an Ed25519 certificate authority.
func NewCA(t testing.TB) CA {
	t.Helper()
	return CA{NewKey(t, Ed25519)}
}

// A Certificate is a signed certificate and the key that it certifies.
type Certificate struct {
	*ssh.Certificate
	Owner *Key
	Path  string // not beside the key, so ssh finds it only when told to
}

// Issue certifies key. What the template leaves zero is filled in as by
// ssh-keygen: a user certificate, with the usual permissions, that never expires.
func (ca CA) Issue(t testing.TB, key *Key, template ssh.Certificate) *Certificate {
	t.Helper()
	cert := &template
	cert.Key = key.PublicKey()
	if cert.CertType == 0 {
		cert.CertType = ssh.UserCert
	}
	if cert.ValidBefore == 0 {
		cert.ValidBefore = ssh.CertTimeInfinity
	}
	if cert.CertType == ssh.UserCert && cert.Extensions == nil {
		cert.Extensions = map[string]string{
			"permit-agent-forwarding": "", "permit-port-forwarding": "", "permit-pty": "", "permit-user-rc": "",
		}
	}
	must(t, cert.SignCert(rand.Reader, ca))
	path := filepath.Join(TempDir(t), "id-cert.pub")
	writeFile(t, path, string(ssh.MarshalAuthorizedKey(cert)), 0o644)
	return &Certificate{Certificate: cert, Owner: key, Path: path}
}

// IssueUser certifies key for the given accounts, for a day.
func (ca CA) IssueUser(t testing.TB, key *Key, principals ...string) *Certificate {
	t.Helper()
	return ca.Issue(t, key, ssh.Certificate{
		KeyId:           "test",
		ValidPrincipals: principals,
		ValidBefore:     uint64(time.Now().Add(24 * time.Hour).Unix()),
	})
}
