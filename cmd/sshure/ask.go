package main

import (
	"context"
	"errors"
	"strings"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/cmd/sshure/internal/prompt"
)

// prompt returns the client's Prompt, which is nil if there is nobody to ask.
func (a *app) prompt() func(context.Context, sshure.Prompt) (string, error) {
	if !a.asker.Available() {
		return nil
	}
	return func(ctx context.Context, p sshure.Prompt) (string, error) {
		if p.Kind == sshure.AskHostKey && a.keysDeclined.Load() {
			return "no", nil
		}
		return a.ask(ctx, p.Text, p.Echo)
	}
}

// ask puts one question at a time, and holds all output until it is answered.
func (a *app) ask(ctx context.Context, question string, echo bool) (answer string, err error) {
	a.screen.Hold(func() {
		if err = context.Cause(ctx); err != nil {
			return
		}
		answer, err = a.asker.Ask(ctx, question, echo)
		if errors.Is(err, prompt.ErrInterrupted) {
			a.interrupt(err)
		}
	})
	return answer, err
}

// confirm asks a question that --yes does not answer. With nobody to ask, the
// answer is no.
func (a *app) confirm(ctx context.Context, question string) (bool, error) {
	if !a.asker.Available() {
		return false, nil
	}
	answer, err := a.ask(ctx, question+" (yes/no) ", true)
	if ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	answer = strings.ToLower(strings.TrimSpace(answer))
	return err == nil && (answer == "yes" || answer == "y"), nil
}
