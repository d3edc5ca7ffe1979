package inventory_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/sshuretest"
)

func TestRKEInlineCredentials(t *testing.T) {
	key := sshuretest.NewKey(t, sshuretest.Ed25519)
	cert := sshuretest.NewCA(t).IssueUser(t, key, "rke")
	inv := load(t, files{"hosts": fmt.Sprintf(`nodes:
- {address: inline, ssh_key: %q, ssh_cert: %q}
- {address: mixed, ssh_key_path: %q, ssh_cert: %[2]q}
- {address: broken, ssh_key: junk}
`, key.PEM(t, ""), ssh.MarshalAuthorizedKey(cert.Certificate), key.Path)}.write(t))
	for _, h := range selected(t, inv, "inline", "mixed") {
		if len(h.Signers) != 2 || !bytes.Equal(h.Signers[0].PublicKey().Marshal(), cert.Marshal()) {
			t.Errorf("%s: want the certificate and then the key, got %d signers", h.Name, len(h.Signers))
		}
	}
	if warnings := inv.Warnings(); len(warnings) != 1 || !strings.Contains(warnings[0], "hosts:4: the ssh_key or ssh_cert of broken") {
		t.Errorf("warnings: %q", warnings)
	}
}
