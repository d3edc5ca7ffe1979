// Package heap sets the garbage collector's pace for a whole program.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// smallHeap is the live size up to which the heap may grow sevenfold.
	smallHeap      = 8 << 20
	smallGCPercent = 600
)

// SpaceCollections collects garbage rarely while the heap is small. x/crypto
// allocates each packet, so by default a download would spend a third of its
// processor time on a collection every few megabytes.
func SpaceCollections() {
	if os.Getenv("GOGC") == "" {
		watchHeap(debug.SetGCPercent(smallGCPercent))
	}
}

// watchHeap restores the usual pace after the first collection that leaves a large heap.
func watchHeap(usual int) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	runtime.AddCleanup(new(*int), func(usual int) {
		if metrics.Read(live); live[0].Value.Uint64() > smallHeap {
			debug.SetGCPercent(usual)
		} else {
			watchHeap(usual)
		}
	}, usual)
}
