// Package identity finds the keys that a login can offer, in ssh's order, and
// signs with them wherever their private halves are.
package identity

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"golang.org/x/crypto/ssh"
)

// The kinds of identity.
const (
	Managed = "managed"
	Memory  = "memory"
	Agent   = "agent"
	File    = "file"
)

// Reasons why an identity cannot sign.
var (
	ErrNoPrivateKey = errors.New("no agent or file holds its private key")
	ErrPassphrase   = errors.New("needs a passphrase")
	ErrAgentRefused = errors.New("the agent would not sign")
	ErrExposed      = errors.New("other users can read it")
	ErrPuTTY        = errors.New("it is in PuTTY's format")
	// ErrForeign marks a key that OpenSSH can use and x/crypto cannot.
	ErrForeign = errors.New("only the system's ssh can use it")
)

// A WrongFormatError reports a signature made with another algorithm than the
// one asked for. Agents before OpenSSH 8.1 do this for RSA certificates.
type WrongFormatError struct{ Want, Got string }

func (e *WrongFormatError) Error() string {
	return fmt.Sprintf("asked for a %s signature, got %s", e.Want, e.Got)
}

// An Identity is one key or certificate to offer.
type Identity struct {
	Kind, Name string
	// Origin is the line of configuration that names it, if one does.
	Origin string
	// Key is nil for a file that is unreadable, or that hides its public half
	// until it is unlocked.
	Key      ssh.PublicKey
	Archived bool
	// Promoted marks a certificate that goes before a key which older releases of
	// ssh would offer first.
	Promoted bool
	// Err says why it cannot be offered.
	Err error

	file    *keyFile
	holders []holder
}

// A holder signs with one copy of a private key.
type holder func(ctx context.Context, data []byte, algorithm string) (*ssh.Signature, error)

// FromSigner returns an identity for a key in memory.
func FromSigner(kind, name string, signer ssh.Signer) *Identity {
	sign := func(_ context.Context, data []byte, algorithm string) (*ssh.Signature, error) {
		return signWith(signer, data, algorithm)
	}
	return &Identity{Kind: kind, Name: name, Key: signer.PublicKey(), holders: []holder{sign}}
}

// PublicOnly returns an identity that a server can be asked about, and that
// cannot sign.
func PublicOnly(key ssh.PublicKey) *Identity {
	return &Identity{Kind: Memory, Name: Describe(key, ""), Key: key}
}

// Ours reports whether ssh on its own would not know of the identity.
func (id *Identity) Ours() bool { return id.Kind == Managed || id.Kind == Memory }

// Held reports whether any copy of the private key is known.
func (id *Identity) Held() bool { return len(id.holders) > 0 }

// Sign signs data with the first copy of the private key that can.
func (id *Identity) Sign(ctx context.Context, data []byte, algorithm string) (*ssh.Signature, error) {
	failure := ErrNoPrivateKey
	for _, sign := range id.holders {
		signature, err := sign(ctx, data, algorithm)
		if err == nil && signature.Format != algorithm {
			err = &WrongFormatError{Want: algorithm, Got: signature.Format}
		}
		if err == nil {
			return signature, nil
		}
		if errors.Is(failure, ErrNoPrivateKey) {
			failure = err
		}
	}
	return nil, failure
}

func signWith(signer ssh.Signer, data []byte, algorithm string) (*ssh.Signature, error) {
	if s, ok := signer.(ssh.AlgorithmSigner); ok {
		return s.SignWithAlgorithm(rand.Reader, data, algorithm)
	}
	return signer.Sign(rand.Reader, data)
}
