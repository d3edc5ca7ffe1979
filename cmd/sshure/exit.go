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
type inputError struct {
	error
	// hint is set if the verb's help would have prevented it.
	hint bool
}

func (e inputError) Unwrap() error { return e.error }

// badInput marks err, unless it is nil, as a fault in a file or an argument.
func badInput(err error) error {
	if err == nil {
		return nil
	}
	return inputError{error: err}
}

// badUsage is like [badInput] for a command line of the wrong shape.
func badUsage(format string, args ...any) error {
	return inputError{fmt.Errorf(format, args...), true}
}

// A verbError came from a verb. All others are cobra's, about the command line.
type verbError struct{ error }

func (e verbError) Unwrap() error { return e.error }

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

	_, fromVerb := errors.AsType[verbError](err)
	input, isInput := errors.AsType[inputError](err)
	_, isConfig := errors.AsType[*sshconfig.Error](err)
	_, isState := errors.AsType[*keyring.FormatError](err)
	switch {
	case a.screen.Err() != nil:
		return int(exitFailed)
	case input.hint, !fromVerb && !isInput:
		a.screen.Stderr.Linef("Run '%s --help' for usage.", cmd.CommandPath())
	case !isInput && !isConfig && !isState:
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
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return badUsage("unknown verb %q; did you mean %s?", args[0], strings.Join(near, " or "))
	}
	return badUsage("unknown verb %q", args[0])
}
