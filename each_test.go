package sshure_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sshure/sshure"
)

func TestPace(t *testing.T) {
	// Each letter is a host: it works, fails or hangs. Its status is the first
	// letter of ok, failed or skipped.
	for _, c := range []struct {
		pace        sshure.Pace
		hosts, want string
		atOnce      int32
	}{
		{sshure.Pace{}, "wfwf", "ofof", 4},
		{sshure.Pace{Parallel: 2}, "wwwww", "ooooo", 2},
		{sshure.Pace{Batch: 2}, "wwfwww", "oofoss", 2},
		{sshure.Pace{Batch: 1, MaxFailures: 2}, "fwfw", "fofs", 1},
		{sshure.Pace{Batch: 2, MaxFailures: -1}, "ffww", "ffoo", 2},
		{sshure.Pace{Timeout: time.Minute}, "hw", "fo", 2},
	} {
		synctest.Test(t, func(t *testing.T) {
			var running, peak atomic.Int32
			got := make([]byte, len(c.hosts))
			for r := range sshure.EachHost(t.Context(), c.pace, sshure.Hosts(strings.Split(c.hosts, "")...), func(ctx context.Context, h sshure.Host) (int, error) {
				running.Add(1)
				defer running.Add(-1)
				time.Sleep(time.Second)
				for now, old := running.Load(), peak.Load(); now > old && !peak.CompareAndSwap(old, now); {
					old = peak.Load()
				}
				time.Sleep(time.Second)
				switch h.Name {
				case "h":
					<-ctx.Done()
					return 0, ctx.Err()
				case "f":
					return 0, errors.New("failed")
				}
				return 0, nil
			}) {
				got[r.Index] = r.Status()[0]
			}
			if string(got) != c.want || peak.Load() != c.atOnce {
				t.Errorf("%+v on %s: %s with %d at once, want %s with %d", c.pace, c.hosts, got, peak.Load(), c.want, c.atOnce)
			}
		})
	}
}

func TestBreakEndsTheWork(t *testing.T) {
	var ended atomic.Int32
	for range sshure.EachHost(t.Context(), sshure.Pace{}, slices.Repeat([]sshure.Host{{Name: "slow"}, {}}, 2), func(ctx context.Context, h sshure.Host) (int, error) {
		if h.Name == "slow" {
			<-ctx.Done()
			ended.Add(1)
		}
		return 0, nil
	}) {
		break
	}
	if ended.Load() != 2 {
		t.Errorf("%d of 2 hosts had ended when the loop did", ended.Load())
	}
}
