package sshure

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// A clock ends a login that takes too long. It stands still while a person types.
type clock struct {
	mu     sync.Mutex
	timer  *time.Timer
	left   time.Duration
	since  time.Time
	pauses int
}

func startClock(ctx context.Context, limit time.Duration) (context.Context, *clock, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	c := &clock{left: limit, since: time.Now()}
	c.timer = time.AfterFunc(limit, func() { cancel(timeUp(limit)) })
	return ctx, c, func() {
		c.pause()
		cancel(nil)
	}
}

func (c *clock) pause() (resume func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pauses++; c.pauses == 1 {
		c.timer.Stop()
		c.left -= time.Since(c.since)
	}
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.pauses--; c.pauses == 0 {
			c.since = time.Now()
			c.timer.Reset(c.left)
		}
	}
}

func timeUp(limit time.Duration) error {
	return fmt.Errorf("no login after %v: %w", limit, context.DeadlineExceeded)
}
