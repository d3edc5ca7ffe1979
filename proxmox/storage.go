package proxmox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
)

// A Storage is a storage that takes snippets.
type Storage struct {
	ID string
	// Dir is its snippets folder on a node.
	Dir             string
	shared, mounted bool
	nodes           scalar
}

// On reports whether the storage is available on the node.
func (s Storage) On(node string) bool { return s.nodes == "" || s.nodes.has(node) }

// storageConfig is an entry of storage.cfg, as the API gives it.
type storageConfig struct {
	Storage, Type, Path             string
	Content, Nodes, Shared, Disable scalar
	ContentDirs                     contentDirs `json:"content-dirs"`
	IsMountpoint                    scalar      `json:"is_mountpoint"`
}

// Storages returns the storages with the given IDs, each of which must take
// snippets. With no ID it returns all that do.
func (c *Cluster) Storages(ctx context.Context, ids ...string) (storages []Storage, err error) {
	if len(ids) == 0 {
		configs, err := call[[]storageConfig](ctx, c.api, "/storage", nil)
		for _, config := range configs {
			if s, err := config.forSnippets(); err == nil {
				storages = append(storages, s)
			}
		}
		return storages, err
	}
	for _, id := range ids {
		s, err := c.storage(ctx, id)
		if err != nil {
			return nil, fmt.Errorf("storage %q: %w", id, err)
		}
		storages = append(storages, s)
	}
	return storages, nil
}

func (c *Cluster) storage(ctx context.Context, id string) (Storage, error) {
	config, err := call[storageConfig](ctx, c.api, "/storage/"+url.PathEscape(id), nil)
	refusal, refused := errors.AsType[*statusError](err)
	switch {
	case err == nil:
		config.Storage = id
		return config.forSnippets()
	case refused && (refusal.code == http.StatusNotFound || strings.Contains(refusal.status, "does not exist")):
		return Storage{}, errors.New("it does not exist")
	case !isForbidden(err):
		return Storage{}, err
	}
	// That call needs Datastore.Allocate. The list has the same for less.
	configs, err := call[[]storageConfig](ctx, c.api, "/storage", nil)
	if i := slices.IndexFunc(configs, func(s storageConfig) bool { return s.Storage == id }); i >= 0 {
		return configs[i].forSnippets()
	}
	return Storage{}, cmp.Or(err, errors.New("it does not exist, or the API's user lacks Datastore.Audit on it"))
}

func (s storageConfig) forSnippets() (Storage, error) {
	switch {
	case s.Disable.isTrue():
		return Storage{}, errors.New("it is disabled")
	case !path.IsAbs(s.Path):
		return Storage{}, fmt.Errorf("it has no folder for snippets, being of type %q", s.Type)
	case !s.Content.has("snippets"):
		return Storage{}, fmt.Errorf("it does not take snippets\n  fix: pvesm set %s --content %s", s.Storage, strings.TrimPrefix(string(s.Content)+",snippets", ","))
	}
	dir := cmp.Or(s.ContentDirs["snippets"], "snippets")
	remote := slices.Contains([]string{"nfs", "cifs", "cephfs", "glusterfs"}, s.Type)
	return Storage{ID: s.Storage, Dir: path.Join(s.Path, dir), shared: remote || s.Shared.isTrue(), mounted: remote || s.IsMountpoint != "", nodes: s.Nodes}, nil
}

// contentDirs holds folders by the kind of their content. The schema has it as
// "kind=folder,...", and the API sends an object.
type contentDirs map[string]string

func (d *contentDirs) UnmarshalJSON(text []byte) error {
	var list string
	if json.Unmarshal(text, &list) != nil {
		return json.Unmarshal(text, (*map[string]string)(d))
	}
	*d = contentDirs{}
	for item := range strings.SplitSeq(list, ",") {
		kind, dir, _ := strings.Cut(item, "=")
		(*d)[kind] = dir
	}
	return nil
}
