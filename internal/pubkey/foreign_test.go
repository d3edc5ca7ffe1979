package pubkey_test

import (
	"bytes"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/sshuretest"
)

// dsaCertificate has ssh-keygen make a DSA key and certify it.
func dsaCertificate(t testing.TB) (key, cert ssh.PublicKey, ca sshuretest.CA) {
	path, ca := filepath.Join(t.TempDir(), "key"), sshuretest.NewCA(t)
	const script = `"$0" -q -t dsa -N '' -f "$1" && "$0" -q -s "$2" -I id -n ann,bob -O clear -O permit-pty -O force-command=true "$1.pub"`
	if got := sshuretest.Run(t, exec.Command("sh", "-c", script, sshuretest.Program(t, "ssh-keygen"), path, ca.Path)); got.Code != 0 {
		t.Fatal(got)
	}
	read := func(path string) ssh.PublicKey {
		text, _ := os.ReadFile(path)
		return pubkey.ParseText("# a comment\n" + string(text))
	}
	return read(path + ".pub"), read(path + "-cert.pub"), ca
}

func TestAForeignCertificateCanBeRead(t *testing.T) {
	key, cert, ca := dsaCertificate(t)
	got := pubkey.Certificate(cert)
	if got == nil || !pubkey.Foreign(cert) || !pubkey.Same(pubkey.Plain(cert), key) || !pubkey.Same(got.SignatureKey, ca.PublicKey()) ||
		got.KeyId != "id" || !slices.Equal(got.ValidPrincipals, []string{"ann", "bob"}) || got.ValidBefore != ssh.CertTimeInfinity ||
		!maps.Equal(got.CriticalOptions, map[string]string{"force-command": "true"}) || !maps.Equal(got.Extensions, map[string]string{"permit-pty": ""}) {
		t.Errorf("got %+v", got)
	}
	if key.Verify([]byte("data"), &ssh.Signature{Format: pubkey.DSA, Blob: bytes.Repeat([]byte{1}, 40)}) == nil {
		t.Error("a made-up signature verifies")
	}
}

func FuzzParse(f *testing.F) {
	key, cert, _ := dsaCertificate(f)
	f.Add(key.Marshal())
	f.Add(cert.Marshal())
	f.Add(cert.Marshal()[:500])
	f.Fuzz(func(t *testing.T, blob []byte) {
		if key, err := pubkey.Parse(blob); err == nil && !pubkey.Same(pubkey.ParseText(pubkey.Text(key)), key) {
			t.Errorf("%q does not come back from its text", blob)
		}
	})
}
