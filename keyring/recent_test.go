package keyring

import (
	"testing"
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
	expect(1)
	if left := time.Until(ours.reading.until); left > oldestReading {
		t.Errorf("the reading lasts %v", left)
	}
	ours.reading.until = time.Now().Add(time.Hour)
	add(ours, "b")
	add(theirs, "c")
	expect(2)
	ours.reading.until = time.Time{}
	expect(3)
}
