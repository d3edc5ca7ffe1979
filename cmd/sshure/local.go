package main

import (
	"context"
	"errors"
	"os/exec"
	"syscall"
)

// localCommand prepares argv to run on this machine, on our stdin, stdout and
// stderr. A verb calls it before it touches a host, since it finds bad input.
func (a *app) localCommand(argv []string) (*exec.Cmd, error) {
	if len(argv) == 0 {
		return nil, badUsage("no local command after --")
	}
	if _, err := exec.LookPath(argv[0]); err != nil {
		return nil, badInput(err)
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = a.stdin, a.stdout, a.stderr
	if a.json {
		cmd.Stdout = a.stderr
	}
	return cmd, nil
}

// runLocal runs cmd with env added, and returns its exit status as the verb's
// error. Ctrl-C goes to cmd alone, so what the verb has set up for it lasts until
// cmd ends. The end of ctx asks cmd to end.
func (a *app) runLocal(ctx context.Context, cmd *exec.Cmd, env ...string) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	cmd.Env = append(cmd.Environ(), env...)
	if err := cmd.Start(); err != nil {
		return err
	}
	a.local.Store(cmd.Process)
	defer a.local.Store(nil)
	defer context.AfterFunc(ctx, func() {
		if cmd.Process.Signal(syscall.SIGTERM) != nil {
			_ = cmd.Process.Kill()
		}
	})()

	err := cmd.Wait()
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return err
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return exitStatus(128 + int(status.Signal()))
	}
	return exitStatus(exit.ExitCode())
}
