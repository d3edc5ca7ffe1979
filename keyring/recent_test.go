package keyring

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestRecentShowsOwnUpdatesAtOnceAndOthersInTime(t *testing.T) {
	dir := t.TempDir()
	ours, theirs := New(folder(dir)), New(folder(dir))
	add := func(ring *Keyring, host string) {
		_, err := ring.Update(t.Context(), Ref{User: "root", HostName: host, Port: 22}, func(r *Record) error {
			r.TwoKeys = true
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	expect := func(want int) {
		t.Helper()
		if records, err := ours.Recent(t.Context()); err != nil || len(records) != want {
			t.Errorf("got %v and %v, want %d records", records, err, want)
		}
	}
	add(theirs, "a")
	start := time.Now()
	expect(1)
	if left := time.Until(ours.reading.until); left > lifetime(time.Since(start)) {
		t.Errorf("the reading lasts %v", left)
	}
	ours.reading.until = time.Now().Add(time.Hour)
	add(ours, "b")
	add(theirs, "c")
	expect(2)
	ours.reading.until = time.Time{}
	expect(3)
}

type slowStore struct {
	Store

	listings int
}

func (s *slowStore) List(ctx context.Context, dir string) ([]string, error) {
	s.listings++
	time.Sleep(time.Minute)
	return s.Store.List(ctx, dir)
}

func TestLifetimeOfAReading(t *testing.T) {
	for took, want := range map[time.Duration]time.Duration{
		time.Millisecond: 20 * time.Millisecond, 5 * time.Second: 30 * time.Second, time.Minute: 4 * time.Minute,
	} {
		if got := lifetime(took); got != want {
			t.Errorf("a reading of %v serves for %v, want %v", took, got, want)
		}
	}
}

func TestRecentReadsASlowStoreOnceForManyHosts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &slowStore{Store: folder(t.TempDir())}
		ring := New(store)
		for range 100 {
			if _, err := ring.Recent(t.Context()); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Second)
		}
		if store.listings != 1 {
			t.Errorf("it was read %d times", store.listings)
		}
	})
}
