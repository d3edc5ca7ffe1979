// Package pubkey compares and spells public keys and certificates.
package pubkey

import (
	"bytes"
	"crypto/rsa"
	"strings"

	"golang.org/x/crypto/ssh"
)

// Same reports whether a and b are one key or one certificate. Nil is neither.
func Same(a, b ssh.PublicKey) bool {
	return a != nil && b != nil && bytes.Equal(a.Marshal(), b.Marshal())
}

// IsCertificate reports whether key, which may be nil, is a certificate.
func IsCertificate(key ssh.PublicKey) bool { return Certificate(key) != nil }

// Certificate returns what key certifies, or nil if it is no certificate. That of a
// [Foreign] one is only to be read: it has no signature.
func Certificate(key ssh.PublicKey) *ssh.Certificate {
	if f, ok := key.(*foreign); ok {
		return f.cert
	}
	cert, _ := key.(*ssh.Certificate)
	return cert
}

// Plain returns the key that a certificate certifies, and any other key as it is.
func Plain(key ssh.PublicKey) ssh.PublicKey {
	if cert := Certificate(key); cert != nil {
		return cert.Key
	}
	return key
}

// Fingerprint returns what ssh-keygen -l prints, which is the same for a
// certificate as for its key.
func Fingerprint(key ssh.PublicKey) string { return ssh.FingerprintSHA256(Plain(key)) }

// Text returns key as authorized_keys spells it, without a line break.
func Text(key ssh.PublicKey) string {
	return strings.TrimSuffix(string(ssh.MarshalAuthorizedKey(key)), "\n")
}

// RSABits returns the size of an RSA key, certified or not, and 0 for any other.
func RSABits(key ssh.PublicKey) int {
	if crypto, ok := Plain(key).(ssh.CryptoPublicKey); ok {
		if public, ok := crypto.CryptoPublicKey().(*rsa.PublicKey); ok {
			return public.N.BitLen()
		}
	}
	return 0
}
