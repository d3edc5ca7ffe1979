package proxmox

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
)

// A Storage is a storage that takes snippets.
type Storage struct {
	ID string
	// Dir is its snippets folder on a node.
	Dir    string
	shared bool
	nodes  scalar
}

// On reports whether the storage is available on the node.
func (s Storage) On(node string) bool { return s.nodes == "" || s.nodes.has(node) }

// storageConfig is an entry of storage.cfg, as the API gives it.
type storageConfig struct {
	Storage, Type, Path             string
	Content, Nodes, Shared, Disable scalar
	ContentDirs                     string `json:"content-dirs"`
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
		config, err := c.storageConfig(ctx, id)
		if err != nil {
			return nil, fmt.Errorf("storage %q: %w", id, err)
		}
		config.Storage = id
		s, err := config.forSnippets()
		if err != nil {
			return nil, fmt.Errorf("storage %q: %w", id, err)
		}
		storages = append(storages, s)
	}
	return storages, nil
}

func (c *Cluster) storageConfig(ctx context.Context, id string) (storageConfig, error) {
	config, err := call[storageConfig](ctx, c.api, "/storage/"+url.PathEscape(id), nil)
	if !errors.Is(err, errForbidden) {
		return config, err
	}
	// That call needs Datastore.Allocate. The list has the same for less.
	configs, err := call[[]storageConfig](ctx, c.api, "/storage", nil)
	if i := slices.IndexFunc(configs, func(s storageConfig) bool { return s.Storage == id }); i >= 0 {
		return configs[i], nil
	}
	return config, errors.Join(err, errors.New("it does not exist, or the API's user lacks Datastore.Audit on it"))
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
	dir := "snippets"
	for override := range strings.SplitSeq(s.ContentDirs, ",") {
		if other, ok := strings.CutPrefix(override, "snippets="); ok {
			dir = other
		}
	}
	shared := s.Shared.isTrue() || slices.Contains([]string{"nfs", "cifs", "cephfs", "glusterfs"}, s.Type)
	return Storage{ID: s.Storage, Dir: path.Join(s.Path, dir), shared: shared, nodes: s.Nodes}, nil
}
