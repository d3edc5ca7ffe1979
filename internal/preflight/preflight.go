// Package preflight changes a set of hosts only once every one of them has
// passed a check.
package preflight

import (
	"context"
	"fmt"
	"iter"
	"sync"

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
// passed are skipped. Hosts must have distinct names.
func (p Plan[T]) Run(ctx context.Context, client *sshure.Client, hosts []sshure.Host) iter.Seq[sshure.Result[T]] {
	return func(yield func(sshure.Result[T]) bool) {
		var (
			mu    sync.Mutex
			conns []*sshure.Conn
		)
		defer func() {
			for _, conn := range conns {
				conn.Close()
			}
		}()
		check := func(ctx context.Context, host sshure.Host) (Change[T], error) {
			conn, err := client.ConnectHost(ctx, host)
			if err != nil {
				return nil, err
			}
			mu.Lock()
			conns = append(conns, conn)
			mu.Unlock()
			return p.Check(ctx, conn)
		}
		checked := make([]sshure.Result[Change[T]], len(hosts))
		for r := range sshure.EachHost(ctx, sshure.Pace{Parallel: p.Pace.Parallel, Timeout: p.Pace.Timeout}, hosts, check) {
			checked[r.Index] = r
		}

		var (
			passed  []sshure.Host
			places  = map[string]int{}
			blocked error
		)
		for i, r := range checked {
			if r.Err == nil {
				passed, places[r.Host.Name] = append(passed, r.Host), i
				continue
			}
			if blocked == nil && !p.Partial {
				blocked = fmt.Errorf("%w: nothing was changed, since %s is not ready", sshure.ErrSkipped, r.Host.Name)
			}
			if !yield(sshure.Result[T]{Host: r.Host, Index: i, Err: r.Err, Warnings: r.Warnings, Took: r.Took}) {
				return
			}
		}
		change := func(ctx context.Context, host sshure.Host) (none T, _ error) {
			if blocked != nil {
				return none, blocked
			}
			return checked[places[host.Name]].Value(ctx)
		}
		for r := range sshure.EachHost(ctx, p.Pace, passed, change) {
			r.Index = places[r.Host.Name]
			r.Warnings = append(checked[r.Index].Warnings, r.Warnings...)
			if !yield(r) {
				return
			}
		}
	}
}
