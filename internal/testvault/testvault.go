// Package testvault runs a real Vault for tests.
package testvault

import (
	"fmt"
	"os/exec"
	"testing"

	"github.com/hashicorp/vault/api"

	"github.com/sshure/sshure/sshuretest"
)

// LeastPolicy is the policy that docs/vault.md gives, for vault://secret/sshure.
const LeastPolicy = `path "secret/data/sshure/*" {
  capabilities = ["create", "read", "update"]
}
path "secret/metadata/sshure/hosts/*" {
  capabilities = ["list"]
}
`

// A Server is "vault server -dev" on loopback, and a client with its root token.
type Server struct {
	*api.Client
	Port int
	t    testing.TB
}

// Start starts a server that has a KV version 2 engine at secret/.
func Start(t testing.TB) Server {
	t.Helper()
	port := sshuretest.FreePort(t)
	address := fmt.Sprint("127.0.0.1:", port)
	cmd := exec.CommandContext(t.Context(), sshuretest.Program(t, "vault"), "server", "-dev", "-dev-no-store-token", "-dev-root-token-id=root", "-dev-listen-address="+address)
	cmd.Env = []string{"HOME=" + t.TempDir(), "PATH=/usr/bin:/bin"}
	sshuretest.Background(t, cmd)
	client, err := api.NewClient(&api.Config{Address: "http://" + address})
	if err != nil {
		t.Fatal(err)
	}
	client.SetToken("root")
	sshuretest.Eventually(t, "Vault serves secret/", func() bool {
		_, err := client.KVv2("secret").Put(t.Context(), "ready", map[string]any{"ready": true})
		return err == nil
	})
	return Server{client, port, t}
}

// Issue returns a new token that has policy, and Vault's default one.
func (s Server) Issue(name, policy string) string {
	s.t.Helper()
	if err := s.Sys().PutPolicy(name, policy); err != nil {
		s.t.Fatal(err)
	}
	secret, err := s.Auth().Token().Create(&api.TokenCreateRequest{Policies: []string{name}})
	if err != nil {
		s.t.Fatal(err)
	}
	return secret.Auth.ClientToken
}
