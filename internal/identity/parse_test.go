package identity

import (
	"encoding/pem"
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/sshuretest"
)

// A key file signs, can be unlocked, or says why not.
func FuzzParse(f *testing.F) {
	for _, kind := range []string{"OPENSSH PRIVATE KEY", "ENCRYPTED PRIVATE KEY", "EC PRIVATE KEY", "DSA PRIVATE KEY", "CERTIFICATE"} {
		f.Add(kind, []byte("openssh-key-v1\x00\x00\x00\x00\x04none\x00\x00\x00\x04none\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00\x00"))
	}
	f.Fuzz(func(t *testing.T, kind string, body []byte) {
		var file keyFile
		if err := file.parse(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: body})); err == nil && file.signer == nil && file.decrypt == nil {
			t.Error("no key and no error")
		}
	})
}

func TestAPastedKeyIsRead(t *testing.T) {
	key := sshuretest.NewKey(t, sshuretest.Ed25519)
	for _, lineBreak := range []string{"\r", "\r\n", "\n    "} {
		var file keyFile
		if err := file.parse([]byte("  " + strings.ReplaceAll(key.PEM(t, ""), "\n", lineBreak))); err != nil || !pubkey.Same(file.public, key.PublicKey()) {
			t.Errorf("%q: %v", lineBreak, err)
		}
	}
}
