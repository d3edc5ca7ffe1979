package keyring

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// lifetime returns how long a reading of all records serves: 20 times as long as it
// took, up to 30 seconds, but so that even a slow store spends only a fifth of its time on them.
func lifetime(took time.Duration) time.Duration { return max(4*took, min(20*took, 30*time.Second)) }

// A reading is all records as they were a moment ago.
type reading struct {
	turn    sync.Mutex // held while records and until are in use
	records map[string]*Record
	until   time.Time

	mu      sync.Mutex
	written map[string]bool // the records that this keyring has changed since
}

func (r *reading) noteWrite(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.written != nil {
		r.written[id] = true
	}
}

func (r *reading) takeWrites() map[string]bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	written := r.written
	r.written = map[string]bool{}
	return written
}

// Recent is [Keyring.Records] for work that asks once for each host, and would
// otherwise grow with the square of the fleet. It shows all of k's own updates,
// but those of other controllers only after a delay that is in proportion to the
// keyring's size. The records are shared: do not change them, or rely on their order.
func (k *Keyring) Recent(ctx context.Context) ([]*Record, error) {
	r := &k.reading
	r.turn.Lock()
	defer r.turn.Unlock()
	written, start := r.takeWrites(), time.Now()
	if start.After(r.until) {
		all, err := k.Records(ctx)
		if err != nil {
			return nil, err
		}
		r.records, written = map[string]*Record{}, nil
		for _, record := range all {
			r.records[record.ref().id()] = record
		}
		r.until = time.Now().Add(lifetime(time.Since(start)))
	}
	for id := range written {
		record, err := k.load(ctx, id)
		if err != nil {
			r.until = time.Time{}
			return nil, err
		}
		if record != nil {
			r.records[id] = record
		}
	}
	return slices.Collect(maps.Values(r.records)), nil
}
