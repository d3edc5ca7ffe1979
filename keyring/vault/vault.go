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
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/sshure/sshure/internal/textfile"
	"github.com/sshure/sshure/keyring"
)

const (
	scheme      = "vault://"
	recordField = "record" // every other field of a secret is a private key
)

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

type store struct {
	client *api.Client
	root   string // MOUNT/PATH

	mu       sync.Mutex
	mount    string // with its final slash, once it is known to be KV version 2
	writable bool
}

func (s *store) Locate(name string) string { return scheme + path.Join(s.root, name) }

// endpoint returns the API's path for name in a part of the engine, "data" or
// "metadata". Asking for the mount first tells a missing secret from a missing
// engine, or from a server that is no Vault.
func (s *store) endpoint(ctx context.Context, part, name string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.mount == "" {
		var mount struct {
			Path, Type string
			Options    struct{ Version string }
		}
		if _, err := s.get(ctx, "sys/internal/ui/mounts/"+s.root, nil, &mount); err != nil {
			return "", s.explain(ctx, err, "use any engine at", s.root)
		}
		if mount.Type != "kv" || mount.Options.Version != "2" || !strings.HasPrefix(s.root, mount.Path) {
			return "", fmt.Errorf("%s is not a path in a KV version 2 engine at %s", s.Locate(""), s.client.Address())
		}
		s.mount = mount.Path
	}
	return path.Join(s.mount, part, strings.TrimPrefix(s.root, s.mount), name), nil
}

// get reads the data of an answer into out. Only Vault's own "nothing here"
// counts as not found, and it may still carry data.
func (s *store) get(ctx context.Context, endpoint string, query map[string][]string, out any) (found bool, err error) {
	response, err := s.client.Logical().ReadRawWithDataWithContext(ctx, endpoint, query)
	if response == nil {
		return false, err
	}
	defer response.Body.Close()
	refusal, _ := errors.AsType[*api.ResponseError](err)
	if err != nil && (refusal == nil || refusal.StatusCode != http.StatusNotFound || refusal.RawError || len(refusal.Errors) > 0) {
		return false, err
	}
	return err == nil, json.NewDecoder(response.Body).Decode(&struct{ Data any }{out})
}

func (s *store) Load(ctx context.Context, name string) (keyring.Entry, error) {
	endpoint, err := s.endpoint(ctx, "data", name)
	if err != nil {
		return keyring.Entry{}, err
	}
	var secret struct {
		Data     map[string]string
		Metadata struct{ Version json.Number }
	}
	found, err := s.get(ctx, endpoint, nil, &secret)
	version := secret.Metadata.Version.String()
	switch _, misshapen := errors.AsType[*json.UnmarshalTypeError](err); {
	case misshapen:
		return keyring.Entry{}, &keyring.FormatError{File: s.Locate(name), Reason: "the secret is not one of sshure's"}
	case err != nil:
		return keyring.Entry{}, s.explain(ctx, err, "read", endpoint)
	case found && version == "":
		return keyring.Entry{}, fmt.Errorf("%s: Vault's answer has no version", s.Locate(name))
	case !found && version != "":
		return keyring.Entry{}, &keyring.FormatError{File: s.Locate(name), Reason: "its version " + version + " was deleted; bring it back with vault kv undelete or vault kv rollback"}
	}
	entry := keyring.Entry{Data: []byte(secret.Data[recordField]), Secrets: map[string][]byte{}, Revision: version}
	for field, value := range secret.Data {
		if field != recordField {
			entry.Secrets[field] = []byte(value)
		}
	}
	return entry, nil
}

func (s *store) Save(ctx context.Context, name string, entry keyring.Entry) error {
	endpoint, err := s.endpoint(ctx, "data", name)
	if err != nil {
		return err
	}
	if err := s.checkPolicy(ctx); err != nil {
		return err
	}
	data := map[string]string{recordField: string(entry.Data)}
	for field, value := range entry.Secrets {
		data[field] = string(value)
	}
	_, err = s.client.Logical().WriteWithContext(ctx, endpoint, map[string]any{
		"data": data, "options": map[string]json.Number{"cas": json.Number(cmp.Or(entry.Revision, "0"))},
	})
	if refusal, ok := errors.AsType[*api.ResponseError](err); ok && says(refusal, "check-and-set parameter did not match") {
		return keyring.ErrConflict
	}
	return s.explain(ctx, err, "write", endpoint)
}

func (s *store) List(ctx context.Context, dir string) ([]string, error) {
	endpoint, err := s.endpoint(ctx, "metadata", dir)
	if err != nil {
		return nil, err
	}
	var list struct{ Keys []string }
	_, err = s.get(ctx, endpoint, map[string][]string{"list": {"true"}}, &list)
	return slices.DeleteFunc(list.Keys, func(key string) bool { return strings.HasSuffix(key, "/") }), s.explain(ctx, err, "list", endpoint)
}

// checkPolicy finds, before the first write, a missing permission that would
// otherwise stop the work when a host is half changed.
func (s *store) checkPolicy(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writable {
		return nil
	}
	below := strings.TrimPrefix(s.root, s.mount) + "/hosts/"
	for _, need := range []struct{ capability, path string }{
		{"update", s.mount + "data/" + below + "*"},
		{"list", s.mount + "metadata/" + below},
	} {
		has, err := s.client.Sys().CapabilitiesSelfWithContext(ctx, need.path)
		if refusal, ok := errors.AsType[*api.ResponseError](err); ok && refusal.StatusCode == http.StatusForbidden {
			break // a token without the default policy may not ask
		}
		if err != nil {
			return s.explain(ctx, err, "read", "sys/capabilities-self")
		}
		if !slices.Contains(has, need.capability) && !slices.Contains(has, "root") {
			return denied(need.capability, need.path)
		}
	}
	s.writable = true
	return nil
}
