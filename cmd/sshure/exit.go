package main

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sshure/sshure/keyring"
	"github.com/sshure/sshure/sshconfig"
)

// An exitStatus ends the program without a message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

const (
	exitFailed   exitStatus = 1
	exitBadInput exitStatus = 2
)

// An inputError promises that nothing was touched.
type inputError struct{ error }

func (e inputError) Unwrap() error { return e.error }

// badInput marks err, unless it is nil, as a fault in a file or an argument.
func badInput(err error) error {
	if err == nil {
		return nil
	}
	return inputError{err}
}

// A usageError is a command line of the wrong shape.
type usageError struct{ error }

func badUsage(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// exit reports err and returns the exit status for it.
func (a *app) exit(cmd *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if errors.Is(a.screen.Err(), syscall.EPIPE) {
		return int(exitFailed) // The reader has had enough, which is no news to it.
	}
	if a.showAPIFailure(err) {
		return int(exitFailed)
	}
	a.screen.Stderr.Linef("sshure: %v", err)

	switch {
	case a.screen.Err() != nil:
		return int(exitFailed)
	case !a.parsed, errors.As(err, new(usageError)):
		if !cmd.HasSubCommands() {
			a.screen.Stderr.Linef("Usage: %s %s", cmd.Parent().CommandPath(), cmd.Use)
		}
		a.screen.Stderr.Linef("Run '%s --help' for more.", cmd.CommandPath())
	case !errors.As(err, new(inputError)) && !errors.As(err, new(*sshconfig.Error)) && !errors.As(err, new(*keyring.FormatError)):
		return int(exitFailed)
	}
	return int(exitBadInput)
}

// needVerb stands in for a command that only groups verbs.
func needVerb(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		cmd.SetOut(cmd.ErrOrStderr())
		_ = cmd.Help()
		return exitBadInput
	}
	cmd.SuggestionsMinimumDistance = 2
	near := cmd.SuggestionsFor(args[0])
	if cmd.Flag(args[0]) != nil {
		near = append(near, "--"+args[0])
	}
	if len(near) > 0 {
		return badUsage("unknown verb %q; did you mean %s?", args[0], strings.Join(near, " or "))
	}
	return badUsage("unknown verb %q", args[0])
}
