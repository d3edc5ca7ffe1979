package sshconfig

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// An inclusion is one argument of Include, with its tokens expanded.
type inclusion struct {
	pattern string
	system  bool
}

// readIncludes reads the files that f includes whatever the host, so that Load
// reports their errors.
func (c *Config) readIncludes(f *file, depth int, done map[*file]bool) error {
	for _, i := range f.index.always {
		for _, l := range f.blocks[i].lines {
			for _, pattern := range l.includes {
				if hasTokens(pattern) {
					continue
				}
				files, err := c.include(inclusion{pattern, f.system}, l.origin, depth)
				for _, inner := range files {
					if err == nil && !done[inner] {
						err = c.readIncludes(inner, depth+1, done)
						done[inner] = true
					}
				}
				if err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// include returns the files named by an Include that stands depth files deep.
func (c *Config) include(in inclusion, origin Origin, depth int) ([]*file, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	files, ok := c.included[in]
	if !ok {
		paths, err := c.paths(in)
		if err != nil {
			return nil, errorAt(origin, "Include: %w", err)
		}
		for _, path := range paths {
			if c.omits(path) {
				c.omitted = true
				continue
			}
			f, err := readFile(path, in.system, true)
			switch {
			case err == nil:
				files = append(files, f)
			case errors.Is(err, fs.ErrNotExist):
			case errors.As(err, new(*fs.PathError)):
				return nil, errorAt(origin, "Include: %w", err)
			default:
				return nil, err
			}
		}
		c.included[in] = files
	}
	if len(files) > 0 && depth >= maxDepth {
		return nil, errorAt(origin, "Include is nested more than %d deep: does a file include itself?", maxDepth)
	}
	return files, nil
}

// omits compares the folders rather than the files, which may be replaced at any moment.
func (c *Config) omits(path string) bool {
	if len(c.omit) == 0 {
		return false
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return slices.ContainsFunc(c.omit, func(other string) bool {
		if filepath.Base(other) != filepath.Base(path) {
			return false
		}
		ours, _ := os.Stat(filepath.Dir(path))
		theirs, _ := os.Stat(filepath.Dir(other))
		return os.SameFile(ours, theirs)
	})
}

// paths lists the files that an Include names.
func (c *Config) paths(in inclusion) ([]string, error) {
	pattern := in.pattern
	switch tilde := strings.HasPrefix(pattern, "~"); {
	case tilde && in.system:
		return nil, errors.New("a path in the system's files cannot start with ~")
	case tilde || filepath.IsAbs(pattern):
	case in.system:
		pattern = filepath.Join(c.local.system, pattern)
	default:
		pattern = "~/.ssh/" + pattern
	}
	home, rest, err := cutHome(pattern, c.local.includeHome)
	if err != nil {
		return nil, nil // The home of an unknown user matches nothing.
	}
	return glob(filepath.ToSlash(home + rest)), nil
}

// Omitted reports whether an Include read so far names a file that [Load] was to omit.
func (c *Config) Omitted() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.omitted
}
