package transfer

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Only the host can say whether a pull's source is a file or a tree. A file gets
// one name in a folder, but a tree gets any names that the host likes. So that a
// host cannot pass a tree off for the file that was meant, a folder that already
// holds something takes a tree only on evidence from this side.
type consent struct {
	src    string // as the caller spelled it
	delete bool
	cache  string // the client's, if it has one of its own
}

// namesFolder reports whether the source's spelling rules out a file. Such a path
// may also end in a name that the host supplies, as "~" does.
func (c consent) namesFolder() bool {
	base := path.Base(c.src)
	return strings.HasSuffix(c.src, "/") || base == "." || base == ".." || c.src == "~"
}

// check fails unless the caller can have meant from to be copied to to.
func (c consent) check(from, to *tree) error {
	if !from.isDir() && c.namesFolder() {
		return fmt.Errorf("%s is not a folder", c.src)
	}
	if !from.isDir() || !to.isDir() || c.namesFolder() || c.delete || c.recalls(to.real) {
		return nil
	}
	names, err := namesIn(to.root)
	if err != nil || !slices.ContainsFunc(names, func(name string) bool { return !stageName.MatchString(name) }) {
		return err
	}
	return fmt.Errorf("the host says that %[1]s is a folder, and %[2]s already holds other files; to mix its contents with them, spell it %[1]s/", c.src, to.root)
}

// remember notes that dir is a copy of the source, so that the same pull can be
// repeated. Without the note it is refused, which does no harm.
func (c consent) remember(dir string) {
	if note := c.note(realLocal(dir)); note != "" && os.MkdirAll(filepath.Dir(note), 0o700) == nil {
		_ = os.WriteFile(note, nil, 0o600)
	}
}

func (c consent) recalls(real string) bool {
	_, err := os.Stat(c.note(real))
	return err == nil
}

// note returns the name of the note about the folder real, or "".
func (c consent) note(real string) string {
	dir := c.cache
	if cache, err := os.UserCacheDir(); dir == "" && err == nil {
		dir = filepath.Join(cache, "sshure")
	}
	if dir == "" || real == "" {
		return ""
	}
	return filepath.Join(dir, "pulls", fmt.Sprintf("%x", sha256.Sum256([]byte(path.Clean(c.src)+"\x00"+real))))
}
