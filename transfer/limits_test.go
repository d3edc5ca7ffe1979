package transfer

import (
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"testing"
)

func TestEndlessListingIsRefusedBeforeItFillsMemory(t *testing.T) {
	t.Parallel()
	tree, err := listTree("src", func(tree *tree) error {
		tree.room = 10 * entrySize
		err := tree.add(".", entry{mode: fs.ModeDir})
		for i := 0; err == nil; i++ {
			err = tree.add(strconv.Itoa(i), entry{})
		}
		return err
	})
	if !strings.Contains(err.Error(), "limit of 5000000 entries") || len(tree.entries) > 10 {
		t.Errorf("%d entries held: %v", len(tree.entries), err)
	}
}

func TestTreeThatWasCountedIsListedInFull(t *testing.T) {
	dir := t.TempDir()
	build(t, dir, map[string]string{"a/b/c": "1", "d": "-> a"})
	rounds := 0
	tree, err := listTree(dir, func(tree *tree) error {
		if rounds++; tree.room == firstRoom {
			tree.room = entrySize
		}
		return tree.walk(t.Context(), localFiles{}, 1, nil)
	})
	if got := fmt.Sprint(tree.names()); err != nil || rounds != 2 || got != "[. a a/b a/b/c d]" {
		t.Errorf("%s after %d rounds: %v", got, rounds, err)
	}
}

func TestReadFileNamesItsLimit(t *testing.T) {
	t.Parallel()
	host := newRig(t)
	host.Run(`truncate -s "$1" /srv/large`, strconv.Itoa(maxRead+1))
	for _, way := range ways {
		_, _, err := ReadFile(t.Context(), host.login(t, way+"@host"), "/srv/large", Options{})
		if fmt.Sprint(err) != "/srv/large is larger than the limit of 256 MiB" {
			t.Errorf("%s: %v", way, err)
		}
	}
}
