package sshconfig

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"time"
)

// execMemory is how long the result of a Match exec stands. A program resolves a
// host several times for one login, and a fleet often shares one command.
const execMemory = 10 * time.Second

// An execKey tells apart the runs that ssh would make for one host.
type execKey struct {
	criterion *criterion
	command   string
	final     bool
}

type execResult struct {
	turn chan struct{} // holds a token while the rest is in use
	at   time.Time
	ok   bool
}

func (c *Config) execResult(key execKey) *execResult {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.results[key] == nil {
		c.results[key] = &execResult{turn: make(chan struct{}, 1)}
	}
	return c.results[key]
}

// succeeds reports whether the command of a Match exec exits with 0.
func (r *resolver) succeeds(ctx context.Context, c *criterion) (bool, error) {
	command, err := expander{token: r.tokenSoFar, shell: true}.expand(c.argument)
	if err != nil {
		return false, err
	}
	result := r.config.execResult(execKey{c, command, r.final})
	select {
	case result.turn <- struct{}{}:
		defer func() { <-result.turn }()
	case <-ctx.Done():
		return false, ctx.Err()
	}
	if time.Since(result.at) < execMemory {
		return result.ok, nil
	}
	cmd := ShellCommand(ctx, command)
	cmd.Stderr = os.Stderr
	err = cmd.Run()
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || !exit.Exited()) {
		return false, err
	}
	result.at, result.ok = time.Now(), err == nil
	return result.ok, nil
}
