package remote

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

//go:embed sudo.sh
var sudoScript string

// A SudoReason is why sudo did not run a job.
type SudoReason int

// The reasons.
const (
	SudoFailed SudoReason = iota // for a reason that only its text gives
	SudoMissing
	SudoNeedsPassword
	SudoWrongPassword
	SudoNeedsTerminal
	SudoDenied
	SudoNoProgram
)

// A SudoError says that sudo did not run the job.
type SudoError struct {
	Reason SudoReason
	Text   string // the line in which sudo said so
	Err    error  // why the password could not be had
}

func (e *SudoError) Error() string { return "sudo refused: " + e.Text }

// SudoRefusal reads the messages of sudo and sudo-rs. A denial quotes the
// command, which could hold any of these phrases, so the earliest one counts.
func SudoRefusal(text string) *SudoError {
	phrases := map[string]SudoReason{
		"sudo is not installed":      SudoMissing,
		"a password is required":     SudoNeedsPassword,
		"authentication is required": SudoNeedsPassword,
		"Interaction is required":    SudoNeedsPassword,
		"Incorrect authentication":   SudoWrongPassword,
		"incorrect password attempt": SudoWrongPassword,
		"incorrect authentication":   SudoWrongPassword,
		"must have a tty":            SudoNeedsTerminal,
		"is not allowed to":          SudoDenied,
		"not in the sudoers":         SudoDenied,
		"may not run sudo":           SudoDenied,
		"I'm afraid I can't do that": SudoDenied,
		"command not found":          SudoNoProgram,
	}
	refusal, first := &SudoError{Text: strings.TrimSpace(text)}, len(text)
	for phrase, reason := range phrases {
		if at := strings.Index(text, phrase); at >= 0 && at < first {
			line, _, _ := strings.Cut(text[strings.LastIndexByte(text[:at], '\n')+1:], "\n")
			if before, _, wrapped := strings.Cut(line, "/bin/sh -c "); wrapped {
				line = before + "/bin/sh'"
			}
			refusal, first = &SudoError{Reason: reason, Text: line}, at
		}
	}
	return refusal
}

func refusedFor(err error, reason SudoReason) bool {
	refusal, ok := errors.AsType[*SudoError](err)
	return ok && refusal.Reason == reason
}

// plainLine matches a line that every shell reads as a program and arguments.
var plainLine = regexp.MustCompile(`^[\w/.][\w/.+-]*( +[\w/.+:,@-][\w/.+:,@=-]*)* *$`)

func (h *Host) startSudo(ctx context.Context, j Job) (*Process, error) {
	// Without a shell around it, a sudoers rule for just that program matches.
	if j.Kind == Line && j.Dir == "" && len(j.Env) == 0 && plainLine.MatchString(j.Text) {
		words := strings.Fields(j.Text)
		p, err := h.authorize(ctx, Job{Kind: Program, Text: words[0], Args: words[1:], Offer: j.Offer, Stdin: j.Stdin})
		if !refusedFor(err, SudoNoProgram) {
			return p, err
		}
	}
	return h.authorize(ctx, j)
}

// authorize starts the job through sudo, with a password if it turns out to
// need one. A password is tried by one job at a time until it has worked, and
// never again once it has failed, since failures lock accounts.
func (h *Host) authorize(ctx context.Context, j Job) (*Process, error) {
	known := h.password.Load()
	p, err := h.trySudo(ctx, j, known)
	if refusedFor(err, SudoWrongPassword) { // it has been changed since
		h.password.CompareAndSwap(known, nil)
	}
	if !refusedFor(err, SudoNeedsPassword) || h.Password == nil {
		return p, err
	}
	if err := h.asking.take(ctx); err != nil {
		return nil, err
	}
	defer h.asking.release()
	if h.refused != nil {
		return nil, h.refused
	}
	if password := h.password.Load(); password != nil {
		return h.trySudo(ctx, j, password)
	}
	password, ok, askErr := h.Password(ctx)
	switch {
	case askErr != nil:
		return nil, &SudoError{Reason: SudoNeedsPassword, Err: askErr}
	case !ok:
		return nil, err
	case strings.ContainsAny(password, "\r\n\x00"): // sudo would leave the rest for the job to read
		return nil, &SudoError{Reason: SudoWrongPassword, Text: "it has a line break"}
	}
	p, err = h.trySudo(ctx, j, &password)
	if refusedFor(err, SudoWrongPassword) {
		h.refused = err
	} else if err == nil || refusedFor(err, SudoNoProgram) || refusedFor(err, SudoDenied) {
		h.password.Store(&password)
	}
	return p, err
}

// trySudo starts the job through sudo, on a terminal if sudo demands one.
func (h *Host) trySudo(ctx context.Context, j Job, password *string) (*Process, error) {
	plan := newPlan(h.Limit, h.csh.Load())
	script := plan.sudo(j, password != nil)
	tty := h.tty.Load()
	var p *Process
	var redirect string
	var err error
	if tty {
		p, redirect, err = h.newTerminalProcess(ctx)
	} else {
		p, err = h.newProcess(ctx)
	}
	if err != nil {
		return nil, err
	}
	p.sudo = true
	p, err = p.begin(ctx, plan, plan.fit(redirect, script), j, password)
	if !tty && refusedFor(err, SudoNeedsTerminal) {
		h.tty.Store(true)
		return h.trySudo(ctx, j, password)
	}
	return p, err
}

// sudo returns a script that runs the job as root.
func (p *plan) sudo(j Job, password bool) string {
	word := map[bool]string{true: "yes", false: "no"}
	direct := j.Kind == Program && j.Dir == "" && len(j.Env) == 0
	program := Quote(append([]string{j.Text}, j.Args...)...)
	if !direct {
		script := p.script(j)
		if j.secret() || len(script) > p.limit/4 { // sudo logs its arguments
			script = p.fetch(script)
		}
		program = "/bin/sh -c " + Quote(script) + ` sh "$SHELL"`
	}
	return fmt.Sprintf("set -- %s %s %s %s\n%s", p.tag(), word[!direct], word[password], program, Compact(sudoScript))
}
