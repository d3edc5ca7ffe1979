package rke

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sshure/sshure/internal/durable"
)

// A stage is the folder of the temporary cluster.yml. RKE finds its other files
// beside that one, so they are copied in before it runs and home after.
type stage struct {
	cluster   *Cluster
	dir, home string
	config    string
	before    map[string][]byte // the files that were copied in, by name
}

// newStage makes the folder beside the user's file. There it keeps two runs apart,
// and outlasts a crash: the state file may hold the only copy of a cluster's keys.
func newStage(c *Cluster, config []byte) (_ *stage, err error) {
	path, err := filepath.Abs(c.path)
	if err != nil {
		return nil, err
	}
	home, name := filepath.Split(path)
	s := &stage{cluster: c, home: home, dir: filepath.Join(home, "."+name+".sshure"), before: map[string][]byte{}}
	s.config = filepath.Join(s.dir, name)
	if err := os.Mkdir(s.dir, 0o700); errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s exists: another rke wrap is running, or one was killed\n  fix: once none is running, move any newer state file and kubeconfig out of that folder, and remove it", s.dir)
	} else if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, os.RemoveAll(s.dir))
		}
	}()
	for _, file := range []string{beside(name, ".rkestate"), "kube_config_" + name} {
		content, err := os.ReadFile(filepath.Join(home, file))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		s.before[file] = content
		if err := os.WriteFile(filepath.Join(s.dir, file), content, 0o600); err != nil {
			return nil, err
		}
	}
	certs := beside(name, "_certs")
	if _, err := os.Stat(filepath.Join(home, certs)); err == nil {
		if err := os.Symlink(filepath.Join(home, certs), filepath.Join(s.dir, certs)); err != nil {
			return nil, err
		}
	}
	return s, os.WriteFile(s.config, config, 0o600)
}

// finish does at home what RKE did on the stage, and removes the stage.
func (s *stage) finish() error {
	entries, err := os.ReadDir(s.dir)
	for _, entry := range entries {
		if entry.Name() != filepath.Base(s.config) && entry.Type() != fs.ModeSymlink {
			err = errors.Join(err, s.bringHome(entry))
		}
	}
	for name := range s.before {
		// rke remove deletes both.
		if _, gone := os.Lstat(filepath.Join(s.dir, name)); err == nil && errors.Is(gone, fs.ErrNotExist) {
			err = os.Remove(filepath.Join(s.home, name))
		}
	}
	if err != nil {
		return fmt.Errorf("RKE's files are kept in %s: %w", s.dir, err)
	}
	return os.RemoveAll(s.dir)
}

func (s *stage) bringHome(entry fs.DirEntry) error {
	name := entry.Name()
	from, to := filepath.Join(s.dir, name), filepath.Join(s.home, name)
	if entry.IsDir() {
		return os.Rename(from, to)
	}
	content, err := os.ReadFile(from)
	if old, copied := s.before[name]; err != nil || copied && bytes.Equal(old, content) {
		return err
	}
	if filepath.Ext(name) == ".rkestate" {
		if content, err = s.cluster.config.withoutGateway(content); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	// RKE writes through a link, and keeps a file's mode.
	perm := fs.FileMode(0o600)
	if target, err := filepath.EvalSymlinks(to); err == nil {
		to = target
	}
	if info, err := os.Stat(to); err == nil {
		perm = info.Mode().Perm()
	}
	return durable.WriteFile(to, content, perm)
}
