package main

import (
	"cmp"
	"crypto/sha256"
	"io"
	"maps"
	"slices"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/cmd/sshure/internal/report"
	"github.com/sshure/sshure/cmd/sshure/internal/spool"
)

// A fold keeps each distinct output once, with the hosts that gave it.
type fold struct {
	store  spool.Buffer
	groups map[foldKey]*foldGroup
}

type foldKey struct {
	sum        [sha256.Size]byte
	stdoutSize int64
}

type foldGroup struct {
	indexes        []int
	stdout, stderr *io.SectionReader
}

func (f *fold) add(index int, out *keptOutput) error {
	both := func() io.Reader { return io.MultiReader(out.stdout.Reader(), out.stderr.Reader()) }
	if out.stdout.Size()+out.stderr.Size() == 0 {
		return nil
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, both()); err != nil {
		return err
	}
	key := foldKey{[sha256.Size]byte(hash.Sum(nil)), out.stdout.Size()}
	if f.groups[key] == nil {
		start := f.store.Size()
		if _, err := io.Copy(&f.store, both()); err != nil {
			return err
		}
		if f.groups == nil {
			f.groups = map[foldKey]*foldGroup{}
		}
		f.groups[key] = &foldGroup{
			stdout: io.NewSectionReader(&f.store, start, out.stdout.Size()),
			stderr: io.NewSectionReader(&f.store, start+out.stdout.Size(), out.stderr.Size()),
		}
	}
	f.groups[key].indexes = append(f.groups[key].indexes, index)
	return nil
}

// show writes the commonest output first, so that the odd ones stay on the screen.
func (f *fold) show(screen *report.Screen, hosts []sshure.Host) error {
	defer f.store.Close()
	groups := slices.Collect(maps.Values(f.groups))
	for _, g := range groups {
		slices.Sort(g.indexes)
	}
	slices.SortFunc(groups, func(a, b *foldGroup) int {
		return cmp.Or(cmp.Compare(len(b.indexes), len(a.indexes)), cmp.Compare(a.indexes[0], b.indexes[0]))
	})
	for _, g := range groups {
		names := make([]string, len(g.indexes))
		for i, index := range g.indexes {
			names[i] = hosts[index].Name
		}
		if err := cmp.Or(showFolded(screen.Stdout, names, g.stdout), showFolded(screen.Stderr, names, g.stderr)); err != nil {
			return err
		}
	}
	return nil
}

func showFolded(to *report.Stream, hosts []string, text *io.SectionReader) error {
	if text.Size() == 0 {
		return nil
	}
	to.Heading(hosts)
	output := to.Output("")
	_, err := io.Copy(output, text)
	return cmp.Or(err, output.Close())
}
