// Package vault keeps a keyring in HashiCorp Vault's KV version 2 engine, so
// that a team, or a series of throw-away CI jobs, shares it.
//
// The usual variables say how to reach Vault: VAULT_ADDR, VAULT_TOKEN,
// VAULT_NAMESPACE, VAULT_CACERT and the rest. Every change is a check-and-set,
// private keys never touch the disk, and a Vault that cannot be read is an
// error, never an empty keyring.
package vault

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/sshure/sshure/internal/textfile"
	"github.com/sshure/sshure/keyring"
)

const scheme = "vault://"

// Open returns the keyring at a location of the form vault://MOUNT/PATH. Any
// other location is passed to [keyring.Open], and the empty one stands for
// $SSHURE_STATE here too. Vault is not contacted until the keyring is used.
func Open(location string) (*keyring.Keyring, error) {
	if !strings.HasPrefix(cmp.Or(location, os.Getenv("SSHURE_STATE")), scheme) {
		return keyring.Open(location)
	}
	config := api.DefaultConfig()
	if config.Error != nil {
		return nil, fmt.Errorf("the VAULT_* variables: %w", config.Error)
	}
	config.MinRetryWait, config.MaxRetryWait = 100*time.Millisecond, 500*time.Millisecond
	config.ReadYourWrites = true
	if transport, ok := config.HttpClient.Transport.(*http.Transport); ok {
		transport.MaxConnsPerHost, transport.MaxIdleConnsPerHost = 64, 64
	}
	client, err := api.NewClient(config)
	if err != nil {
		return nil, fmt.Errorf("the VAULT_* variables: %w", err)
	}
	if home, err := os.UserHomeDir(); err == nil && client.Token() == "" { // where "vault login" leaves it
		if token, err := textfile.Secret(filepath.Join(home, ".vault-token")); err == nil {
			client.SetToken(token)
		}
	}
	return New(client, strings.TrimPrefix(cmp.Or(location, os.Getenv("SSHURE_STATE")), scheme))
}

// New returns the keyring at MOUNT/PATH, reached through a client of the
// caller's own.
func New(client *api.Client, mountAndPath string) (*keyring.Keyring, error) {
	root := strings.TrimSuffix(mountAndPath, "/")
	if !strings.Contains(root, "/") || "/"+root != path.Clean("/"+root) || strings.ContainsAny(root, "?#%:") {
		return nil, fmt.Errorf("state %q is not of the form vault://MOUNT/PATH (VAULT_ADDR names the server)", scheme+mountAndPath)
	}
	return keyring.New(&store{client: client, root: root}), nil
}
