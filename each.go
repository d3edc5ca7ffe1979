package sshure

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"sync"
	"time"
)

// defaultParallel keeps a far fleet busy and stays within a limit of 1,024
// open files. Each server's MaxStartups is kept separately.
const defaultParallel = 128

// Pace says how work spreads over hosts.
type Pace struct {
	// Parallel is the number of hosts worked on at once. The default is 128.
	Parallel int
	// Batch, if set, makes a rolling change: that many hosts at a time, each
	// batch finished before the next starts.
	Batch int
	// MaxFailures stops new hosts from starting once that many have failed. The
	// rest are skipped. Zero means 1 with Batch, and no limit without. A negative
	// number means no limit.
	MaxFailures int
	// Timeout limits the work on each host, its login included. The default is no
	// limit.
	Timeout time.Duration
}

// A Result is how work on one host ended.
type Result[T any] struct {
	Host Host
	// Index is the host's place in the list that was given.
	Index int
	Value T
	Err   error
	// Warnings say what works now and soon won't.
	Warnings []string
	Took     time.Duration
}

// Status sums up the result.
func (r Result[T]) Status() Status { return StatusOf(r.Err) }

// Each connects to every host, runs work on it and lets go of the connection, at
// the client's [Pace]. It yields one result for each host, as they finish.
// Breaking out of the loop cancels the work under way.
func Each[T any](ctx context.Context, client *Client, hosts []Host, work func(context.Context, *Conn) (T, error)) iter.Seq[Result[T]] {
	return Spread(ctx, client.Pace, hosts, func(ctx context.Context, r *Result[T]) {
		conn, err := client.ConnectHost(ctx, r.Host)
		if r.Err = err; err != nil {
			return
		}
		defer conn.Close()
		r.Warnings = conn.Info().Warnings
		r.Value, r.Err = work(ctx, conn)
	})
}

// EachHost is like [Each] for work that makes its own logins.
func EachHost[T any](ctx context.Context, pace Pace, hosts []Host, work func(context.Context, Host) (T, error)) iter.Seq[Result[T]] {
	return Spread(ctx, pace, hosts, func(ctx context.Context, r *Result[T]) {
		r.Value, r.Err = work(ctx, r.Host)
	})
}

// Spread is like [EachHost] for work that needs its host's Index or has Warnings.
// It is given a Result with Host and Index, and fills in the rest but Took. The
// loop over the results ends only when all the work that was started has.
func Spread[T any](ctx context.Context, pace Pace, hosts []Host, work func(context.Context, *Result[T])) iter.Seq[Result[T]] {
	parallel := cmp.Or(max(pace.Parallel, 0), defaultParallel)
	limit := pace.MaxFailures
	if limit == 0 && pace.Batch > 0 {
		limit = 1
	}
	return func(yield func(Result[T]) bool) {
		ctx, cancel := context.WithCancel(context.WithValue(ctx, deadJumpsKey{}, new(sync.Map)))
		done := make(chan Result[T])
		running, failed := 0, 0
		defer func() {
			cancel()
			for ; running > 0; running-- {
				<-done
			}
		}()
		collect := func(leave int) bool {
			for running > leave {
				r := <-done
				running--
				if r.Err != nil {
					failed++
				}
				if !yield(r) {
					return false
				}
			}
			return true
		}
		for i, host := range hosts {
			leave := parallel - 1
			if pace.Batch > 0 && i%pace.Batch == 0 {
				leave = 0
			}
			if !collect(leave) {
				return
			}
			r := Result[T]{Host: host, Index: i}
			switch {
			case ctx.Err() != nil:
				r.Err = fmt.Errorf("%w: %w", ErrSkipped, context.Cause(ctx))
			case limit > 0 && failed >= limit:
				r.Err = fmt.Errorf("%w: the limit on failed hosts (%d) was reached", ErrSkipped, limit)
			default:
				running++
				go func() { done <- timed(ctx, pace.Timeout, r, work) }()
				continue
			}
			if !collect(0) || !yield(r) {
				return
			}
		}
		collect(0)
	}
}

func timed[T any](ctx context.Context, limit time.Duration, r Result[T], work func(context.Context, *Result[T])) Result[T] {
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	start := time.Now()
	work(ctx, &r)
	r.Took = time.Since(start)
	return r
}
