package keyring

import (
	"context"
	"fmt"
	"testing"
)

// A contestedStore lets a rival write first, before each of its first ten writes.
type contestedStore struct {
	Store

	rival  func(id string)
	writes int
}

func (s *contestedStore) Save(ctx context.Context, name string, entry Entry) error {
	if s.writes++; s.writes > 10 {
		return s.Store.Save(ctx, name, entry)
	}
	s.rival(fmt.Sprint("rival", s.writes))
	return ErrConflict
}

func TestIndexYieldsOnlyToLaterRecords(t *testing.T) {
	for latest, want := range map[bool]string{false: "[ours rival1 rival2]", true: "[rival4 rival3 rival2]"} {
		others := New(folder(t.TempDir()))
		ring := New(&contestedStore{Store: others.store, rival: func(id string) {
			if err := others.index(t.Context(), "web", id, latest); err != nil {
				t.Fatal(err)
			}
		}})
		if err := ring.index(t.Context(), "web", "ours", true); err != nil {
			t.Fatal(err)
		}
		if ids, _, err := ring.follow(t.Context(), "web"); err != nil || fmt.Sprint(ids) != want {
			t.Errorf("got %v and %v, want %s", ids, err, want)
		}
	}
}
