package vault

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/hashicorp/vault/api"

	"github.com/sshure/sshure/keyring"
)

// recordField holds a secret's record. Every other field is a private key.
const recordField = "record"

// A store is a [keyring.Store] with one secret for each entry.
type store struct {
	client *api.Client
	root   string // MOUNT/PATH

	mu       sync.Mutex
	mount    string // with its final slash, once it is known to be KV version 2
	writable bool
}

// A secret is one version of what the engine keeps under a name.
type secret struct {
	Data     map[string]string
	Metadata metadata
}

type metadata struct {
	Version      json.Number
	DeletionTime string `json:"deletion_time"`
}

func (s *store) Locate(name string) string { return scheme + path.Join(s.root, name) }

// endpoint returns the API's path for name in a part of the engine, "data" or
// "metadata". Asking for the mount first tells a missing secret from a missing
// engine, or from a server that is no Vault.
func (s *store) endpoint(ctx context.Context, part, name string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.mount == "" {
		// The type says nothing: an old engine that was upgraded is still "generic".
		mount, _, err := get[struct {
			Path    string
			Options struct{ Version string }
		}](ctx, s.client, "sys/internal/ui/mounts/"+s.root, nil)
		if err != nil {
			return "", s.explain(ctx, err, "use any engine at", s.root)
		}
		if mount.Options.Version != "2" || !strings.HasPrefix(s.root, mount.Path) {
			return "", fmt.Errorf("%s is not a path in a KV version 2 engine at %s", s.Locate(""), s.client.Address())
		}
		s.mount = mount.Path
	}
	return path.Join(s.mount, part, strings.TrimPrefix(s.root, s.mount), name), nil
}

func (s *store) Load(ctx context.Context, name string) (keyring.Entry, error) {
	endpoint, err := s.endpoint(ctx, "data", name)
	if err != nil {
		return keyring.Entry{}, err
	}
	stored, found, err := get[secret](ctx, s.client, endpoint, nil)
	version := stored.Metadata.Version.String()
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
	entry := keyring.Entry{Data: []byte(stored.Data[recordField]), Secrets: map[string][]byte{}, Revision: version}
	for field, value := range stored.Data {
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
	replaces, _ := strconv.Atoi(entry.Revision) // 0 for a new secret
	written, err := put(ctx, s.client, endpoint, data, replaces)
	if err != nil {
		// If only the answer was lost, the client has sent the write again, and
		// that has met the first one.
		next, _, _ := get[secret](ctx, s.client, endpoint, url.Values{"version": {strconv.Itoa(replaces + 1)}})
		if maps.Equal(next.Data, data) {
			written, err = next.Metadata, nil
		}
	}
	switch refusal, _ := errors.AsType[*api.ResponseError](err); {
	case refusal != nil && says(refusal, "check-and-set parameter did not match"):
		return keyring.ErrConflict
	case written.DeletionTime != "":
		return fmt.Errorf("%s would be deleted at %s, and its keys with it; turn delete_version_after off, then keep it with vault kv undelete -versions=%s",
			s.Locate(name), written.DeletionTime, written.Version)
	}
	return s.explain(ctx, err, "write", endpoint)
}

func (s *store) List(ctx context.Context, dir string) ([]string, error) {
	endpoint, err := s.endpoint(ctx, "metadata", dir)
	if err != nil {
		return nil, err
	}
	list, _, err := get[struct{ Keys []string }](ctx, s.client, endpoint, url.Values{"list": {"true"}})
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
		has, err := patiently(ctx, func() ([]string, error) { return s.client.Sys().CapabilitiesSelfWithContext(ctx, need.path) })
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
