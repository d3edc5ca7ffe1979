package nixos

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strings"
)

// maxLinks is the number of links that Linux follows in one path.
const maxLinks = 40

// storeFiles reads this computer's store through Nix, since it may not be on
// the disk. Nix follows no link from one store path to another.
type storeFiles struct {
	*System
	listings map[string]*storeFile
}

// A storeFile is as "nix store ls --json" gives it.
type storeFile struct {
	Type, Target string
	Entries      map[string]*storeFile
}

// find returns the file at name and its path without links. The file is nil if
// it does not exist or is outside the store.
func (s *storeFiles) find(ctx context.Context, name string) (_ *storeFile, real string, _ error) {
	store := path.Dir(s.Path)
	for range maxLinks {
		inside, ok := strings.CutPrefix(path.Clean(name), store+"/")
		if !ok {
			break
		}
		parts := strings.Split(inside, "/")
		real, parts = path.Join(store, parts[0]), parts[1:]
		file, err := s.listing(ctx, real)
		for ; file != nil && file.Type != "symlink" && len(parts) > 0; parts = parts[1:] {
			file, real = file.Entries[parts[0]], path.Join(real, parts[0])
		}
		if file == nil || file.Type != "symlink" {
			return file, real, err
		}
		if name = path.Join(file.Target, path.Join(parts...)); !path.IsAbs(name) {
			name = path.Join(path.Dir(real), name)
		}
	}
	return nil, "", nil
}

func (s *storeFiles) listing(ctx context.Context, storePath string) (*storeFile, error) {
	if s.listings[storePath] == nil {
		out, err := s.ask(ctx, "nix", "store", "ls", "--json", "--recursive", storePath)
		var file storeFile
		if err == nil {
			err = json.Unmarshal([]byte(out), &file)
		}
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", storePath, err)
		}
		s.listings[storePath] = &file
	}
	return s.listings[storePath], nil
}

// read returns the files that match pattern, by name. Only its last part may have wildcards.
func (s *storeFiles) read(ctx context.Context, pattern string) (map[string]string, error) {
	dir, base := path.Split(pattern)
	names := []string{pattern}
	if strings.ContainsAny(base, "*?[") {
		folder, _, err := s.find(ctx, dir)
		if folder == nil {
			return nil, err
		}
		names = nil
		for name := range folder.Entries {
			if ok, _ := path.Match(base, name); ok {
				names = append(names, dir+name)
			}
		}
	}
	files := map[string]string{}
	for _, name := range names {
		file, real, err := s.find(ctx, name)
		if file != nil && file.Type == "regular" {
			files[name], err = s.ask(ctx, "nix", "store", "cat", real)
		}
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// origins gives each file below a folder its link's target, or else its own path.
func (f *storeFile) origins(real, prefix string, origins map[string]string) {
	for name, entry := range f.Entries {
		switch entry.Type {
		case "directory":
			entry.origins(path.Join(real, name), prefix+name+"/", origins)
		case "symlink":
			origins[prefix+name] = entry.Target
		default:
			origins[prefix+name] = path.Join(real, name)
		}
	}
}
