// Package filecache keeps what was read from each file until the file changes.
package filecache

import (
	"io/fs"
	"os"
	"sync"
)

// A Cache is safe for concurrent use. The zero value is ready.
type Cache[T any] struct {
	mu    sync.Mutex
	files map[string]entry[T]
}

type entry[T any] struct {
	info  fs.FileInfo // nil if the file is missing
	value T
}

// Get returns what read last gave for path, or calls it if that failed or the file
// has changed since.
func (c *Cache[T]) Get(path string, read func(string) (T, error)) (T, error) {
	info, _ := os.Stat(path)
	c.mu.Lock()
	defer c.mu.Unlock()
	if old, ok := c.files[path]; ok && unchanged(old.info, info) {
		return old.value, nil
	}
	value, err := read(path)
	if err == nil {
		if c.files == nil {
			c.files = map[string]entry[T]{}
		}
		c.files[path] = entry[T]{info, value}
	}
	return value, err
}

// unchanged holds for a pipe whatever its times, since it can be read only once.
func unchanged(old, now fs.FileInfo) bool {
	if old == nil || now == nil {
		return old == now
	}
	return os.SameFile(old, now) && old.Mode() == now.Mode() &&
		(!now.Mode().IsRegular() || old.Size() == now.Size() && old.ModTime().Equal(now.ModTime()))
}
