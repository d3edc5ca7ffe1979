package identity

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/youmark/pkcs8"
	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/pubkey"
)

var errWrongPassphrase = fmt.Errorf("%w: the one given is wrong", ErrPassphrase)

// lineBreak takes in the indentation of a key that was pasted from YAML.
var lineBreak = regexp.MustCompile(`[\r\n]\s*`)

// parse fills in what can be known of a private key without its passphrase.
func (k *keyFile) parse(data []byte) error {
	if bytes.HasPrefix(data, []byte("PuTTY-User-Key-File")) {
		return ErrPuTTY
	}
	// OpenSSL writes EC PARAMETERS, or certificates, before the key.
	block, rest := pem.Decode(lineBreak.ReplaceAll(bytes.TrimSpace(data), []byte("\n")))
	for block != nil && !strings.HasSuffix(block.Type, "PRIVATE KEY") {
		block, rest = pem.Decode(rest)
	}
	if block == nil {
		return errors.New("it holds no whole private key")
	}
	switch block.Type {
	case "ENCRYPTED PRIVATE KEY":
		k.decrypt = func(passphrase []byte) (crypto.PrivateKey, error) { return decryptPKCS8(block.Bytes, passphrase) }
		return nil
	case "DSA PRIVATE KEY":
		return fmt.Errorf("%w: it is a DSA key", ErrForeign)
	case "OPENSSH PRIVATE KEY":
		if err := k.parseEnvelope(block.Bytes); err != nil {
			return err
		}
	}
	data = pem.EncodeToMemory(block)
	private, err := ssh.ParseRawPrivateKey(data)
	var locked *ssh.PassphraseMissingError
	switch {
	case errors.As(err, &locked):
		k.decrypt = func(passphrase []byte) (crypto.PrivateKey, error) { return decryptPEM(data, passphrase) }
	case err != nil && strings.Contains(err.Error(), "unknown elliptic curve"), err != nil && block.Type == "EC PRIVATE KEY":
		// LibreSSL, and so macOS, spells out a curve's parameters in place of its name.
		return fmt.Errorf("%w: %w", ErrForeign, err)
	case err != nil:
		return err
	default:
		if err = k.hold(private); err != nil {
			return err
		}
		k.public = k.signer.PublicKey()
	}
	return nil
}

func (k *keyFile) hold(private crypto.PrivateKey) error {
	signer, err := ssh.NewSignerFromKey(private)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrForeign, err)
	}
	k.private, k.signer = private, signer
	return nil
}

// parseEnvelope reads the clear part of OpenSSH's format (PROTOCOL.key).
func (k *keyFile) parseEnvelope(data []byte) error {
	var envelope struct {
		Cipher, KDF, KDFOptions string
		Keys                    uint32
		Public                  []byte
		Rest                    []byte `ssh:"rest"`
	}
	err := ssh.Unmarshal(bytes.TrimPrefix(data, []byte("openssh-key-v1\x00")), &envelope)
	if err != nil {
		return errors.New("the private key is damaged")
	}
	if k.public, err = pubkey.Parse(envelope.Public); err != nil {
		return fmt.Errorf("%w: its type is unknown", ErrForeign)
	}
	if pubkey.Foreign(k.public) {
		return fmt.Errorf("%w: it is an %s key", ErrForeign, k.public.Type())
	}
	if strings.HasPrefix(k.public.Type(), "sk-") {
		return fmt.Errorf("%w: it is on a security key", ErrForeign)
	}
	switch envelope.Cipher {
	case "none", "aes256-ctr", "aes256-cbc":
		return nil
	}
	return fmt.Errorf("%w: it is encrypted with %s", ErrForeign, envelope.Cipher)
}

func decryptPEM(data, passphrase []byte) (crypto.PrivateKey, error) {
	key, err := ssh.ParseRawPrivateKeyWithPassphrase(data, passphrase)
	switch {
	case err == nil:
		return key, nil
	case errors.Is(err, x509.IncorrectPasswordError), strings.Contains(err.Error(), "asn1"):
		return nil, errWrongPassphrase
	}
	return nil, fmt.Errorf("%w: %w", ErrForeign, err)
}

func decryptPKCS8(der, passphrase []byte) (crypto.PrivateKey, error) {
	key, err := pkcs8.ParsePKCS8PrivateKey(der, passphrase)
	switch {
	case err == nil:
		return key, nil
	case strings.Contains(err.Error(), "incorrect password"):
		return nil, errWrongPassphrase
	}
	return nil, fmt.Errorf("%w: %w", ErrForeign, err)
}
