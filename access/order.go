package access

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/sshure/sshure"
)

// Each is like [sshure.EachHost] at the client's pace, but starts a host only
// when the hosts that are reached through it have finished. A change to a
// bastion then cannot cut off the work behind it.
func Each[T any](ctx context.Context, client *sshure.Client, hosts []sshure.Host, work func(context.Context, sshure.Host) (T, error)) iter.Seq[sshure.Result[T]] {
	return func(yield func(sshure.Result[T]) bool) {
		targets := make([]*sshure.Target, len(hosts))
		for i, host := range hosts {
			targets[i], _ = client.Resolve(ctx, host) // the work meets the same error, and reports it
		}
		ctx := withPassages(ctx, client, targets)
		inWaves(ctx, client.Pace, hosts, bastionsLast(targets), func(ctx context.Context, i int) (T, error) { return work(ctx, hosts[i]) })(yield)
	}
}

// A server is one sshd, whichever account is used there.
type server struct {
	name string
	port int
}

func serverOf(t *sshure.Target) server { return server{strings.ToLower(t.Ref.HostName), t.Ref.Port} }

// bastionsLast groups the indexes of targets so that each comes after all those
// behind it. A target may be nil.
func bastionsLast(targets []*sshure.Target) [][]int {
	height := map[server]int{}
	for _, target := range targets {
		if target != nil {
			for i, jump := range target.Jumps {
				height[serverOf(jump)] = max(height[serverOf(jump)], len(target.Jumps)-i)
			}
		}
	}
	waves := make([][]int, 1)
	for i, target := range targets {
		wave := 0
		if target != nil {
			wave = height[serverOf(target)]
		}
		for len(waves) <= wave {
			waves = append(waves, nil)
		}
		waves[wave] = append(waves[wave], i)
	}
	return waves
}

// inWaves runs work on the indexes of hosts, one wave after the other. The limit
// on failures holds for all waves together.
func inWaves[T any](ctx context.Context, pace sshure.Pace, hosts []sshure.Host, waves [][]int, work func(context.Context, int) (T, error)) iter.Seq[sshure.Result[T]] {
	return func(yield func(sshure.Result[T]) bool) {
		ctx, stop := context.WithCancelCause(ctx)
		defer stop(nil)
		if pace.MaxFailures == 0 && pace.Batch > 0 {
			pace.MaxFailures = 1
		}
		limit := pace.MaxFailures
		for _, wave := range waves {
			var members []sshure.Host
			for _, i := range wave {
				members = append(members, hosts[i])
			}
			failed := 0
			for result := range sshure.Spread(ctx, pace, members, func(ctx context.Context, r *sshure.Result[T]) { r.Value, r.Err = work(ctx, wave[r.Index]) }) {
				if result.Err != nil {
					failed++
				}
				if result.Index = wave[result.Index]; !yield(result) {
					return
				}
			}
			if limit > 0 {
				if pace.MaxFailures -= failed; pace.MaxFailures <= 0 {
					stop(fmt.Errorf("the limit on failed hosts (%d) was reached", limit))
				}
			}
		}
	}
}
