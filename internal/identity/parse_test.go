package identity

import (
	"encoding/pem"
	"testing"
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
