package sshconfig

import (
	"slices"
	"strings"
)

// An index narrows a file to the blocks that may concern a host, so that the
// time to resolve one does not grow with the number of hosts in the file. It
// files each pattern under the fixed text that it starts or ends with.
type index struct {
	blocks map[anchor][]int
	shapes []shape // of all the anchors
	always []int
}

type anchor struct {
	text  string
	place place
}

type shape struct {
	length int
	place  place
}

type place uint8

const (
	whole place = iota
	start
	end
)

func newIndex(blocks []block) index {
	x := index{blocks: make(map[anchor][]int, len(blocks))}
	for i := range blocks {
		anchors, ok := blocks[i].anchors()
		if !ok {
			x.always = append(x.always, i)
		}
		for _, a := range anchors {
			x.blocks[a] = append(x.blocks[a], i)
			if s := (shape{len(a.text), a.place}); a.place != whole && !slices.Contains(x.shapes, s) {
				x.shapes = append(x.shapes, s)
			}
		}
	}
	return x
}

// anchors returns texts of which a host's name must hold one for b to have any
// effect, or false if there are none such.
func (b *block) anchors() (anchors []anchor, ok bool) {
	if !b.opened || slices.ContainsFunc(b.lines, (*line).alwaysCounts) || b.wantsFinalPass() {
		return nil, false
	}
	patterns := b.hosts
	for _, c := range b.criteria {
		if c.name == "exec" {
			return nil, false // It runs whatever a later criterion says.
		}
		if patterns = c.patterns; !c.negated && (c.name == "host" || c.name == "originalhost") {
			break
		}
		patterns = []string{"*"}
	}
	for _, pattern := range patterns {
		pattern = lower(pattern)
		first, last := strings.IndexAny(pattern, "*?"), strings.LastIndexAny(pattern, "*?")
		switch tail := pattern[last+1:]; {
		case strings.HasPrefix(pattern, "!"):
		case first < 0:
			anchors = append(anchors, anchor{pattern, whole})
		case len(tail) > first:
			anchors = append(anchors, anchor{tail, end})
		default:
			anchors = append(anchors, anchor{pattern[:first], start})
		}
	}
	return anchors, true
}

// candidates returns, in order, the blocks from number from on that may concern one of names.
func (x *index) candidates(from int, names ...string) []int {
	found := append(make([]int, 0, len(x.always)+8), x.always...)
	for _, name := range slices.Compact(names) {
		name = lower(name)
		found = append(found, x.blocks[anchor{name, whole}]...)
		for _, s := range x.shapes {
			switch {
			case s.length > len(name):
			case s.place == start:
				found = append(found, x.blocks[anchor{name[:s.length], start}]...)
			default:
				found = append(found, x.blocks[anchor{name[len(name)-s.length:], end}]...)
			}
		}
	}
	slices.Sort(found)
	skip, _ := slices.BinarySearch(found, from)
	return slices.Compact(found[skip:])
}
