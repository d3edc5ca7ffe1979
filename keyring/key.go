package keyring

import (
	"crypto"
	"encoding/pem"
	"fmt"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/pubkey"
)

// A PublicKey is a key or certificate in a form that compares with == and is
// stored as text. The zero value is no key.
type PublicKey struct{ wire string }

// PublicKeyOf converts key, which may be nil.
func PublicKeyOf(key ssh.PublicKey) PublicKey {
	if key == nil {
		return PublicKey{}
	}
	return PublicKey{string(key.Marshal())}
}

// SSH returns p as x/crypto's type, or nil if p is zero.
func (p PublicKey) SSH() ssh.PublicKey {
	key, _ := pubkey.Parse([]byte(p.wire))
	return key
}

// Fingerprint returns p's SHA-256 fingerprint, or "" if p is zero.
func (p PublicKey) Fingerprint() string {
	if key := p.SSH(); key != nil {
		return ssh.FingerprintSHA256(key)
	}
	return ""
}

// String returns p as authorized_keys spells it, or "" if p is zero.
func (p PublicKey) String() string {
	if key := p.SSH(); key != nil {
		return pubkey.Text(key)
	}
	return ""
}

// MarshalText implements [encoding.TextMarshaler].
func (p PublicKey) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *PublicKey) UnmarshalText(text []byte) error {
	key := pubkey.ParseText(string(text))
	if key == nil {
		return fmt.Errorf("%.40q is not a public key", text)
	}
	*p = PublicKeyOf(key)
	return nil
}

// A KeyState says how far a key has come. It orders the candidates and tells
// the next run what is left to do; a key in any state is offered.
type KeyState string

// The states of a key.
const (
	Pending  KeyState = "pending"  // made and perhaps installed, but not proven
	Current  KeyState = "current"  // proven by a login
	Retiring KeyState = "retiring" // replaced, and yet to be removed from the host
	Imported KeyState = "imported" // from another tool or keyring; never installed or removed
	Archived KeyState = "archived" // off the host, unless a restored backup brings it back
)

// A Key is a key pair in a record. Its private half is never part of its JSON.
type Key struct {
	Public  PublicKey `json:"public"`
	State   KeyState  `json:"state"`
	Created time.Time `json:"created"`
	// HostKey is that of the machine where the key was last seen, if it is known.
	HostKey PublicKey `json:"host_key,omitzero"`

	private *[]byte // a pointer, so that no fmt verb prints it
	source  string
}

// NewKey wraps a private key, of any type that [ssh.MarshalPrivateKey] takes.
func NewKey(private crypto.PrivateKey, state KeyState) (Key, error) {
	signer, err := ssh.NewSignerFromKey(private)
	if err != nil {
		return Key{}, err
	}
	block, err := ssh.MarshalPrivateKey(private, "sshure")
	if err != nil {
		return Key{}, err
	}
	text := pem.EncodeToMemory(block)
	return Key{Public: PublicKeyOf(signer.PublicKey()), State: state, Created: time.Now().UTC(), private: &text}, nil
}

// Signer returns the private half of k.
func (k Key) Signer() (ssh.Signer, error) {
	if k.private == nil {
		return nil, fmt.Errorf("%s is missing or cannot be read", k.source)
	}
	signer, err := ssh.ParsePrivateKey(*k.private)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", k.source, err)
	}
	if PublicKeyOf(signer.PublicKey()) != k.Public {
		return nil, fmt.Errorf("%s is not the key on record, %s", k.source, k.Public.Fingerprint())
	}
	return signer, nil
}

// Source returns the path or URL of a stored key's private half.
func (k Key) Source() string { return k.source }

const keyPrefix = "key-"

func (k Key) fileName() string { return keyPrefix + digest(k.Public.wire) }
