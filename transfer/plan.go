package transfer

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// staleStage is the age at which another transfer's stage counts as abandoned.
const staleStage = 24 * time.Hour

// An item is an entry on its way to the destination.
type item struct {
	entry
	name   string // below the plan's root
	from   string // below the source's root
	staged string // where it is gathered, below the plan's root
}

func (it item) depth() int {
	if it.name == "." {
		return 0
	}
	return 1 + strings.Count(it.name, "/")
}

// A plan is all that turns a destination into a copy. It is carried out in the
// order of its fields.
//
// Each existing folder that gains entries gets a stage: a private folder inside
// it, and so on the same file system. A new folder is built whole in there, and
// costs one rename however much it holds.
type plan struct {
	from, to *tree
	root     string // the folder that all names are relative to
	top      string // what the source's root is called below it
	stage    string // the name of every stage
	meter    *Meter
	result   Result

	unlock  []item              // folders that their owner must first make writable
	folders []item              // to make in the stages, parents first
	files   []item              // to copy to the stages, links included
	remove  []string            // with all that they hold
	moves   map[string][]string // by folder, the names in its stage
	chmod   []item
	finish  []item // folders that need their mode and time, children first
}

// newPlan settles where the copy goes. base is the source's own name, and into says
// that the destination is meant as a folder.
func newPlan(from, to *tree, base string, into bool) (*plan, error) {
	p := &plan{from: from, to: to, root: to.root, top: ".", stage: newStageName(), moves: map[string][]string{}}
	switch root := to.entries["."]; {
	case root.special(), path.Dir(to.root) == "/dev" && !to.isDir(): // /dev/stdout may pass for a file
		return nil, fmt.Errorf("%s is neither a file nor a folder", to.root)
	case to.exists() && !to.isDir() && (from.isDir() || into):
		return nil, fmt.Errorf("%s is not a folder", to.root)
	case !from.isDir() && (to.isDir() || into):
		p.top = base
	case !from.isDir() || !to.exists() && to.home != "":
		// The copy itself is renamed into place. Not so a local tree, whose root is
		// the fence around what a host sends.
		p.root, p.top = hostPath(path.Dir(filepath.ToSlash(to.root))), path.Base(filepath.ToSlash(to.root))
		if to.home == "" {
			p.root = filepath.Dir(to.root)
		}
		if to.exists() {
			to.entries = map[string]entry{p.top: root}
		}
	}
	return p, nil
}

// carryOut decides what to do and, unless that is nothing, has move do it.
func (p *plan) carryOut(ctx context.Context, far host, options Options, move func(context.Context, *plan) error) (Result, error) {
	err := p.decide(ctx, far, options)
	if err == nil && !options.DryRun && len(p.moves)+len(p.remove)+len(p.chmod)+len(p.finish) > 0 {
		p.meter.total.Add(p.result.Bytes)
		if err = p.settle(ctx); err == nil {
			err = move(ctx, p)
		}
	}
	if err != nil {
		return Result{}, err
	}
	return p.result, nil
}

// decide compares the trees, one of which is on far.
func (p *plan) decide(ctx context.Context, far host, options Options) error {
	p.meter = cmp.Or(options.Meter, new(Meter))
	options.Delete = options.Delete && p.from.isDir()
	var unproven map[string]bool
	if !options.Force {
		if unproven = p.unproven(ctx, far); ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	wanted, err := p.compare(unproven, options)
	if err == nil {
		err = p.clear(wanted, options)
	}
	if err != nil {
		return err
	}
	p.attributes(wanted)
	return nil
}

func newStageName() string { return ".sshure-" + rand.Text()[:16] }

// compare finds what to copy, and returns all that the destination should hold.
func (p *plan) compare(unproven map[string]bool, options Options) (map[string]entry, error) {
	wanted := make(map[string]entry, len(p.from.entries))
	stagedAt := map[string]string{} // of new folders
	for _, from := range p.from.names() {
		it := item{entry: p.from.entries[from], name: from, from: from}
		shown := from
		if p.top != "." {
			it.name = path.Join(p.top, from)
		}
		if !p.from.isDir() {
			shown = p.top
		}
		if it.special() {
			p.result.Skipped = append(p.result.Skipped, shown)
			continue
		}
		if it.mode&0o022 != 0 && p.strict(it) {
			it.mode &^= 0o022
		}
		wanted[it.name] = it.entry
		old, exists := p.to.entries[it.name]
		sameKind := exists && old.mode.Type() == it.mode.Type()
		sameData := it.isLink() && it.link == old.link || it.looksLike(old) && !options.Force && !unproven[from]
		switch {
		case it.name == ".":
			continue
		case sameKind && (it.mode.IsDir() || sameData):
			if !it.isLink() && it.mode != old.mode && !old.mtime.IsZero() && !it.mtime.IsZero() {
				p.result.Updated = append(p.result.Updated, shown)
				p.chmod = append(p.chmod, it)
			} else if !it.mode.IsDir() {
				p.result.Unchanged++
			}
			continue
		case exists && old.special() && !options.Delete:
			return nil, fmt.Errorf("%s is a device, socket or pipe, and is not replaced", path.Join(p.root, it.name))
		}

		dir, base := path.Dir(it.name), path.Base(it.name)
		if parent, isNew := stagedAt[dir]; isNew {
			it.staged = parent + "/" + base
		} else {
			it.staged = path.Join(dir, p.stage, base)
			p.moves[dir] = append(p.moves[dir], base)
		}
		// As root, a replaced file keeps its owner, or its owner might lose it.
		it.uid, it.gid = 0, 0
		if sameKind {
			it.uid, it.gid = old.uid, old.gid
		}
		if it.mode.IsDir() {
			stagedAt[it.name] = it.staged
			it.mode = fs.ModeDir | 0o700 // until it is full and in place
			p.folders = append(p.folders, it)
			p.result.Created = append(p.result.Created, shown)
			continue
		}
		p.files = append(p.files, it)
		p.result.Copied = append(p.result.Copied, shown)
		if it.mode.IsRegular() {
			p.result.Bytes += max(it.size, 0)
		}
	}
	return wanted, nil
}

// clear finds what must go: whatever is in the way, and with Delete the rest.
func (p *plan) clear(wanted map[string]entry, options Options) error {
	if options.Delete && p.to.real == "/" {
		return fmt.Errorf("refusing to delete from %s, which is the root of the file system", p.to.root)
	}
	gone := map[string]bool{}
	var doubtful []string
	for name, old := range p.to.entries {
		if want, keep := wanted[name]; name != "." && (!keep || want.mode.IsDir() != old.mode.IsDir()) {
			doubtful = append(doubtful, name)
		}
	}
	slices.Sort(doubtful) // a folder before its contents
	for _, name := range doubtful {
		old, inside := p.to.entries[name], gone[path.Dir(name)]
		want, keep := wanted[name]
		switch {
		case inside && !options.Delete:
			return fmt.Errorf("%s is a folder with files in it where the source has none; use --delete to replace it", path.Join(p.root, path.Dir(name)))
		case keep && want.mode.IsDir() && old.isLink() && p.to.real == "/":
			return fmt.Errorf("/%s is a link that the system may need, where the source has a folder", name)
		case !keep && !options.Delete:
			continue
		case old.mode.IsDir() && p.to.partial && !options.Delete:
			return fmt.Errorf("%s is a folder that may have files in it where the source has none; use --delete to replace it", path.Join(p.root, name))
		}
		if err := p.spareKeys(name); err != nil {
			return err
		}
		gone[name] = true
		if !keep {
			p.result.Deleted = append(p.result.Deleted, name)
		}
		if !inside {
			p.remove = append(p.remove, name)
		}
	}
	for name, stage := range p.to.stages {
		if stage.mode.IsDir() && !stage.mtime.IsZero() && p.to.now.Sub(stage.mtime) > staleStage && p.owns(stage) && !gone[path.Dir(name)] {
			p.remove = append(p.remove, name)
		}
	}
	return nil
}

func (p *plan) owns(e entry) bool { return p.to.uid == 0 || p.to.uid == e.uid }

// attributes finds the folders whose mode or time is wrong, or is about to be.
func (p *plan) attributes(wanted map[string]entry) {
	touched := map[string]bool{}
	for dir := range p.moves {
		touched[dir] = true
	}
	for _, name := range p.remove {
		touched[path.Dir(name)] = true
	}
	for name, want := range wanted {
		if !want.mode.IsDir() {
			continue
		}
		old := p.to.entries[name]
		it := item{entry: want, name: name, staged: name}
		it.uid, it.gid = 0, 0
		if old.mode.IsDir() {
			it.uid, it.gid = old.uid, old.gid
			if name == "." { // a wrong mode on /tmp or a home folder would break logins
				it.mode = old.mode
			}
			same := it.mode == old.mode && sameTime(it.mtime, old.mtime)
			if !p.owns(old) || old.mtime.IsZero() || it.mtime.IsZero() || same && !touched[name] {
				continue
			}
			if touched[name] && old.mode&0o300 != 0o300 {
				p.unlock = append(p.unlock, item{entry: entry{mode: old.mode | 0o700}, name: name})
			}
		}
		p.finish = append(p.finish, it)
	}
	slices.SortFunc(p.finish, func(a, b item) int { return b.depth() - a.depth() })
	p.chmod = slices.DeleteFunc(p.chmod, func(it item) bool { return it.mode&fs.ModeDir != 0 && p.owns(p.to.entries[it.name]) })
}

// settle waits out the second in which any of the files changed. Where times are
// whole seconds, a further change within it would never be noticed.
func (p *plan) settle(ctx context.Context) error {
	recent := func(it item) bool { return it.mode.IsRegular() && it.mtime.Unix() == p.from.now.Unix() }
	if !p.from.coarse && !p.to.coarse || !slices.ContainsFunc(p.files, recent) {
		return nil
	}
	select {
	case <-time.After(time.Second - time.Duration(p.from.now.Nanosecond())):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// stages returns the stages' names.
func (p *plan) stages() []string {
	stages := slices.Sorted(maps.Keys(p.moves))
	for i, dir := range stages {
		stages[i] = path.Join(dir, p.stage)
	}
	return stages
}
