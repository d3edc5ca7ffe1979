package transfer

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// inParallel calls do for each value, at most limit at once, until one fails.
func inParallel[T any](ctx context.Context, limit int, values []T, do func(context.Context, T) error) error {
	return drain(ctx, limit, queueOf(values), do)
}

func queueOf[T any](values []T) <-chan T {
	queue := make(chan T, len(values))
	for _, value := range values {
		queue <- value
	}
	close(queue)
	return queue
}

// drain is [inParallel] for a queue that others may take from too.
func drain[T any](ctx context.Context, limit int, queue <-chan T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for range min(limit, len(queue)) {
		group.Go(func() error {
			for value := range queue {
				if ctx.Err() != nil {
					return context.Cause(ctx)
				}
				if err := do(ctx, value); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// partition sorts values into those that match and the rest.
func partition[T any](values []T, match func(T) bool) (matching, rest []T) {
	for _, value := range values {
		if match(value) {
			matching = append(matching, value)
		} else {
			rest = append(rest, value)
		}
	}
	return matching, rest
}

// split cuts values into runs, each of which ends once its weight reaches limit.
func split[T any](values []T, limit int64, weight func(T) int64) (runs [][]T) {
	start, sum := 0, int64(0)
	for i, value := range values {
		if sum += weight(value); sum >= limit || i == len(values)-1 {
			runs, start, sum = append(runs, values[start:i+1:i+1]), i+1, 0
		}
	}
	return runs
}

// perCommand cuts values into runs whose names fit in one command.
func perCommand[T any](values []T, name func(T) string) [][]T {
	return split(values, maxArguments, func(value T) int64 { return int64(len(name(value)) + 12) }) // with "./", a NUL and a pointer
}
