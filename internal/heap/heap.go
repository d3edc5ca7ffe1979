// Package heap sets the garbage collector's pace for a whole program.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// room is the least that may be allocated between two collections.
	room = 32 << 20
	// From slack on, the heap no longer doubles between them: the largest trees and
	// inventories would need twice their size.
	slack = 128 << 20
)

// SpaceCollections collects garbage rarely while the heap is small. x/crypto
// allocates each packet, so by default a download would spend a third of its
// processor time on a collection every few megabytes.
func SpaceCollections() {
	if os.Getenv("GOGC") == "" {
		pace(0)
	}
}

// pace sets the growth for a heap of live bytes, and again after each collection.
func pace(live uint64) {
	// The runtime applies the percentage to 4 MiB at the least.
	growth := min(max(live, room), max(live/4, slack))
	debug.SetGCPercent(int(100 * growth / max(live, 4<<20))) //nolint:gosec // at most 800
	runtime.AddCleanup(new(*int), func(struct{}) {
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		pace(sample[0].Value.Uint64())
	}, struct{}{})
}
