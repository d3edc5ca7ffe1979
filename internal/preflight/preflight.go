// Package preflight changes a set of hosts only once every one of them has
// passed a check.
package preflight

import (
	"context"
	"fmt"
	"iter"

	"github.com/sshure/sshure"
)

// A Change is the work that a check has found possible on its host.
type Change[T any] func(context.Context) (T, error)

// A Plan says how hosts are checked and changed.
type Plan[T any] struct {
	// Check changes nothing. Its connection stays open for the Change.
	Check func(context.Context, *sshure.Conn) (Change[T], error)
	// Partial changes the hosts that pass even if others do not.
	Partial bool
	// Pace applies to the changes. Checks keep only its Parallel and Timeout.
	Pace sshure.Pace
}

// Run checks all hosts and then changes them. If a check fails, the hosts that
// passed are skipped.
func (p Plan[T]) Run(ctx context.Context, client *sshure.Client, hosts []sshure.Host) iter.Seq[sshure.Result[T]] {
	return func(yield func(sshure.Result[T]) bool) {
		conns := make([]*sshure.Conn, len(hosts))
		defer func() {
			for _, conn := range conns {
				if conn != nil {
					conn.Close()
				}
			}
		}()
		check := func(ctx context.Context, r *sshure.Result[Change[T]]) {
			conn, err := client.ConnectHost(ctx, r.Host)
			if r.Err = err; err == nil {
				conns[r.Index], r.Warnings = conn, conn.Info().Warnings
				r.Value, r.Err = p.Check(ctx, conn)
			}
		}
		checked := make([]sshure.Result[Change[T]], len(hosts))
		for r := range sshure.Spread(ctx, sshure.Pace{Parallel: p.Pace.Parallel, Timeout: p.Pace.Timeout}, hosts, check) {
			checked[r.Index] = r
		}

		var (
			passed  []sshure.Result[Change[T]]
			ready   []sshure.Host
			blocked error
		)
		for _, r := range checked {
			if r.Err == nil {
				passed, ready = append(passed, r), append(ready, r.Host)
				continue
			}
			if blocked == nil && !p.Partial {
				blocked = fmt.Errorf("%w: nothing was changed, since %s is not ready", sshure.ErrSkipped, r.Host.Name)
			}
			if !yield(sshure.Result[T]{Host: r.Host, Index: r.Index, Err: r.Err, Warnings: r.Warnings, Took: r.Took}) {
				return
			}
		}
		change := func(ctx context.Context, r *sshure.Result[T]) {
			if r.Err = blocked; blocked == nil {
				r.Value, r.Err = passed[r.Index].Value(ctx)
			}
		}
		for r := range sshure.Spread(ctx, p.Pace, ready, change) {
			if r.Index, r.Warnings = passed[r.Index].Index, passed[r.Index].Warnings; !yield(r) {
				return
			}
		}
	}
}
