package main

import (
	"context"
	"iter"
	"slices"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/cmd/sshure/internal/report"
)

// each logs in to every host, does work there and shows the results. Its error
// is the verb's.
func each[T any](ctx context.Context, a *app, hosts []sshure.Host, view report.View[T], work func(context.Context, *sshure.Conn) (T, error)) error {
	return show(a, len(hosts), view, sshure.Each(ctx, a.client, hosts, work))
}

// eachHost is like [each] for work that makes its own logins.
func eachHost[T any](ctx context.Context, a *app, hosts []sshure.Host, view report.View[T], work func(context.Context, sshure.Host) (T, error)) error {
	return show(a, len(hosts), view, sshure.EachHost(ctx, a.client.Pace, hosts, work))
}

// show is like [each] for the results of total hosts that come from elsewhere.
func show[T any](a *app, total int, view report.View[T], results iter.Seq[sshure.Result[T]]) error {
	if !report.Results(a.screen, total, results, view) {
		return exitFailed
	}
	return nil
}

// showOne is like [show] for a single result.
func showOne[T any](a *app, view report.View[T], result sshure.Result[T]) error {
	return show(a, 1, view, slices.Values([]sshure.Result[T]{result}))
}
