package transfer

import (
	"fmt"
	"io/fs"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	maxEntries = 5_000_000
	maxName    = 4096
	// firstRoom is the memory that a listing may take until it is known to end within
	// maxEntries, and entrySize about what an entry takes besides its name.
	firstRoom, entrySize = 256 << 20, 256
	// modeBits are the bits that chmod sets.
	modeBits = fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky
)

var extraBits = [...]fs.FileMode{fs.ModeSetuid, fs.ModeSetgid, fs.ModeSticky}

// An entry is a file, folder or link.
type entry struct {
	mode     fs.FileMode
	size     int64     // -1 if the host cannot tell
	mtime    time.Time // zero if the host cannot tell
	link     string
	uid, gid int
}

func (e entry) isLink() bool { return e.mode&fs.ModeSymlink != 0 }

// special reports whether e is a device, socket or pipe.
func (e entry) special() bool { return !e.mode.IsRegular() && !e.mode.IsDir() && !e.isLink() }

// looksLike reports whether both are files of one size and time.
func (e entry) looksLike(other entry) bool {
	return e.mode.IsRegular() && other.mode.IsRegular() && e.size == other.size && sameTime(e.mtime, other.mtime)
}

// rewritten reports whether what was read of e before it became now may mix old
// and new. A file that only grew is taken for a log.
func (e entry) rewritten(now entry) bool { return now.size <= e.size && !now.mtime.Equal(e.mtime) }

// unixMode returns the mode as chmod and tar take it.
func (e entry) unixMode() int64 {
	mode := int64(e.mode.Perm())
	for i, flag := range extraBits {
		if e.mode&flag != 0 {
			mode |= 0o4000 >> i
		}
	}
	return mode
}

// sameTime compares as finely as both sides keep time.
func sameTime(a, b time.Time) bool {
	if a.IsZero() || b.IsZero() || a.Unix() != b.Unix() {
		return false
	}
	return a.Nanosecond() == 0 || b.Nanosecond() == 0 || a.Nanosecond()/1000 == b.Nanosecond()/1000
}

// A tree is what lies at a path. Its root is the entry ".", which is absent if
// there is nothing, and never a link. Other names are relative, with slashes.
type tree struct {
	root    string
	entries map[string]entry
	stages  map[string]entry // of other transfers
	now     time.Time        // by the clock of the tree's own machine
	coarse  bool             // times come in whole seconds
	uid     int              // who works on it; 0 also where that is not known
	partial bool             // some of it could not be read
	real    string           // root without links, if it is a folder
	home    string           // the login's folder; only hosts have one
	ownKeys []string         // the folders of the client's keys; only a local tree has them
	count   int              // of all that was added
	room    int              // the bytes left for entries; further ones are only counted
}

func newTree(root string) *tree {
	return &tree{root: root, entries: map[string]entry{}, stages: map[string]entry{}, now: time.Now(), room: math.MaxInt}
}

// listTree has list fill in the tree at root. A very large one is only counted
// at first, so that one past the limit is refused before it has filled the memory.
func listTree(root string, list func(*tree) error) (*tree, error) {
	t := newTree(root)
	t.room = firstRoom
	if err := list(t); err != nil || t.room >= 0 {
		return t, err
	}
	t = newTree(root)
	return t, list(t)
}

// path returns where the entry called name lies.
func (t *tree) path(name string) string { return strings.TrimSuffix(t.root+"/"+name, "/.") }

var stageName = regexp.MustCompile(`^\.sshure-[A-Z2-7]{16}$`)

// add takes in the next entry of a listing, which gives each folder before its
// contents. Requiring that is what keeps a name from leading through a link.
func (t *tree) add(name string, e entry) error {
	switch t.count++; {
	case t.count > maxEntries:
		return fmt.Errorf("%s has more than the limit of %d entries", t.root, maxEntries)
	case len(name) > maxName:
		return fmt.Errorf("%s has a path longer than the limit of %d bytes: %.80q", t.root, maxName, name)
	case t.room < 0:
		return nil
	}
	t.room -= entrySize + len(name) + len(e.link)
	dir, base := ".", name
	if at := strings.LastIndexByte(name, '/'); at >= 0 {
		dir, base = name[:at], name[at+1:]
		if _, staged := t.stages[dir]; staged {
			t.stages[name] = entry{}
			return nil
		}
	}
	_, again := t.entries[name]
	switch {
	case name == "." && !again:
	case again, base == "", base == ".", base == "..", strings.HasPrefix(name, "./"),
		strings.Contains(name, "\x00"), !t.entries[dir].mode.IsDir():
		return fmt.Errorf("the listing of %s has the impossible name %.200q", t.root, name)
	case e.mode.IsDir() && stageName.MatchString(base):
		t.stages[name] = e
		return nil
	}
	t.entries[name] = e
	return nil
}

func (t *tree) exists() bool { _, ok := t.entries["."]; return ok }
func (t *tree) isDir() bool  { return t.entries["."].mode.IsDir() }

// names returns the names with each folder before its contents.
func (t *tree) names() []string {
	below := slices.DeleteFunc(slices.Sorted(maps.Keys(t.entries)), func(name string) bool { return name == "." })
	return slices.Insert(below, 0, ".")
}

// top returns the names directly in the root. It is never nil.
func (t *tree) top() []string {
	names := []string{}
	for name := range t.entries {
		if name != "." && !strings.Contains(name, "/") {
			names = append(names, name)
		}
	}
	return names
}

func (t *tree) checkSource(name string) error {
	if !t.exists() {
		return fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	} else if root := t.entries["."]; root.special() || root.isLink() {
		return fmt.Errorf("%s is neither a file nor a folder", name)
	}
	return nil
}
