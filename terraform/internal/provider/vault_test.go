package provider_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/testvault"
)

func TestKeysInVault(t *testing.T) {
	t.Parallel()
	p, host, _ := oneHost(t)
	server := testvault.Start(t)
	p.Setenv("VAULT_ADDR", fmt.Sprint("http://127.0.0.1:", server.Port))
	p.Setenv("VAULT_TOKEN", "root")
	p.settings = `state = "vault://secret/sshure"`
	p.write(`
resource "sshure_access" "web" {
  host   = "web"
  retire = true
}`)
	p.tofu(apply, 0)
	if strings.Contains(host.ReadFile("/home/alice/.ssh/authorized_keys"), strings.Fields(host.Key.Authorized())[1]) {
		t.Error("the bootstrap key is still on the host")
	}
	// Only the key in Vault can get this plan in.
	p.tofu(plan, 0)
	if _, err := os.Stat(p.State); err == nil {
		t.Error("there is state on the disk")
	}
	p.Setenv("VAULT_TOKEN", "wrong")
	p.tofu(plan, 1, "the Vault token is missing, expired or not valid")
}
