// Package soak keeps one client, a tunnel and a gateway at work over links that
// break, and checks that nothing piles up. SSHURE_SOAK=20m makes the run that long.
package soak

import (
	"cmp"
	"context"
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sshure/sshure/sshuretest"
)

const (
	pace     = 200 * time.Millisecond // between two runs of one job
	patience = 2 * time.Minute
	// heapSlack covers pools and maps that grow to their working size.
	heapSlack = 1 << 20
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// faults each break a link, and take a while so that the jobs run into it.
var faults = []func(link *sshuretest.Relay, round int){
	func(link *sshuretest.Relay, _ int) { link.Cut() },
	func(link *sshuretest.Relay, round int) { link.CutAfter(int64(round * 7919 % (2 * len(payload)))) },
	func(link *sshuretest.Relay, _ int) { link.Down() },
	// This one lands inside the next login.
	func(link *sshuretest.Relay, round int) { link.Cut(); link.CutAfter(int64(1 + round*331%4000)) },
	func(link *sshuretest.Relay, _ int) { link.Stall() },
}

func TestNothingPilesUp(t *testing.T) {
	length, err := time.ParseDuration(cmp.Or(os.Getenv("SSHURE_SOAK"), "0s"))
	check(t, err)
	// A long run breaks links for long enough that keepalives and retries give up.
	outage := min(max(length/200, 2*pace), 6*time.Second)
	r := newRig(t)

	r.awaitWorking()
	first := settled()
	t.Logf("at the start: %+v", first)
	for round, start := 0, time.Now(); round < len(faults) || time.Since(start) < length; round++ {
		stop := r.load()
		link := r.links[round%len(r.links)]
		time.Sleep(outage / 2)
		faults[round%len(faults)](link, round)
		time.Sleep(outage)
		link.Resume()
		stop()

		var now usage
		flat := eventually(func() bool {
			r.awaitWorking()
			now = settled()
			return now.goroutines <= first.goroutines && now.descriptors <= first.descriptors && now.heap <= first.heap+heapSlack
		})
		if !flat {
			_ = pprof.Lookup("goroutine").WriteTo(t.Output(), 1)
			t.Fatalf("round %d left %+v, from %+v", round, now, first)
		}
		t.Logf("%6s %+v, %d jobs done, %d broken off, %d connections",
			time.Since(start).Round(time.Second), now, r.done.Load(), r.broken.Load(), r.links[0].Connections())
	}
	if r.broken.Load() == 0 {
		t.Error("no job met a fault")
	}
}

// load runs every job again and again, until stop is called.
func (r *rig) load() (stop func()) {
	ctx, cancel := context.WithCancel(r.Context())
	var running sync.WaitGroup
	for name, job := range r.jobs {
		running.Go(func() {
			for tick := time.Tick(pace); ctx.Err() == nil; <-tick {
				_ = r.run(name, job)
			}
		})
	}
	return func() { cancel(); running.Wait() }
}

// awaitWorking returns once every job has worked again.
func (r *rig) awaitWorking() {
	for name, job := range r.jobs {
		var err error
		if !eventually(func() bool { err = r.run(name, job); return err == nil }) {
			r.Fatalf("%s does not work again: %v", name, err)
		}
	}
}

func eventually(holds func() bool) bool {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(pace) {
		if holds() {
			return true
		}
	}
	return false
}

type usage struct {
	goroutines, descriptors int
	heap                    uint64
}

// settled returns what this process holds, once that has stopped changing.
func settled() (now usage) {
	eventually(func() bool {
		before := now
		open, _ := os.ReadDir("/proc/self/fd")
		now.goroutines, now.descriptors = runtime.NumGoroutine(), len(open)
		return now == before
	})
	var memory runtime.MemStats
	runtime.GC()
	runtime.GC() // empties the pools
	runtime.ReadMemStats(&memory)
	now.heap = memory.HeapAlloc
	return now
}
