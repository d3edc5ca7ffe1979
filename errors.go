package sshure

import (
	"fmt"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

// A Diagnosis says what is wrong and what to do about it. Text from hosts is
// escaped, so it is safe to print.
type Diagnosis struct {
	Cause Cause
	// Certain is true only where the evidence proves Cause.
	Certain bool
	Message string
	// Fix is the command to type, or the file and line to change.
	Fix string
	// Possible lists what else fits the evidence, likeliest first.
	Possible []Cause
}

func (d Diagnosis) summary() string {
	if d.Certain {
		return d.Message
	}
	return d.Message + " (cause not certain)"
}

// A LoginError says at which hop a login failed, why, and what became of each
// credential.
type LoginError struct {
	Diagnosis
	// Hop is the host that failed: the one asked for, or one on the way to it.
	Hop string
	// Jump reports whether Hop is a jump host.
	Jump     bool
	Attempts []Attempt
	// Banner is what the server said before it refused, if anything.
	Banner string
	// Err is the error underneath, if there is one.
	Err error
}

func (e *LoginError) Error() string {
	var b strings.Builder
	if e.Jump {
		b.WriteString("jump host ")
	}
	fmt.Fprintf(&b, "%s: %s", e.Hop, e.summary())
	for _, a := range e.Attempts {
		fmt.Fprintf(&b, "\n    %s", a)
	}
	if e.Fix != "" {
		fmt.Fprintf(&b, "\n  fix: %s", e.Fix)
	}
	return b.String()
}

// Unwrap returns the cause and the error underneath.
func (e *LoginError) Unwrap() []error { return causeAnd(e.Cause, e.Err) }

// A NeedError says why a host that we logged in to cannot do what the work
// needs, such as sudo or a forward.
type NeedError struct {
	Diagnosis
	// Err is the error underneath, if there is one.
	Err error
}

func (e *NeedError) Error() string {
	if e.Fix == "" {
		return e.summary()
	}
	return e.summary() + "\n  fix: " + e.Fix
}

// Unwrap returns the cause and the error underneath.
func (e *NeedError) Unwrap() []error { return causeAnd(e.Cause, e.Err) }

func causeAnd(cause Cause, err error) []error {
	if err == nil {
		return []error{cause}
	}
	return []error{cause, err}
}

// An Attempt is one credential in a login's plan, and what became of it.
type Attempt struct {
	// Kind is managed, agent, file, memory, password or keyboard-interactive.
	Kind string
	// Name is the path of a key file or a managed key, or else describes the key.
	Name string
	// Origin is the file and line that named the credential, if one did.
	Origin string
	// Key is the public key or certificate. It is nil for a password and for a
	// file that could not be read.
	Key     ssh.PublicKey
	Outcome Outcome
	// Detail says more about the outcome. It never holds a secret.
	Detail string
	// Archived marks a managed key that has been replaced.
	Archived bool
	Took     time.Duration
}

func (a Attempt) String() string {
	s := strings.TrimSpace(a.Kind+" "+a.Name) + ": " + strings.ReplaceAll(string(a.Outcome), "_", " ")
	if a.Detail != "" {
		s += ": " + a.Detail
	}
	if a.Origin != "" {
		s += " (" + a.Origin + ")"
	}
	return s
}

// An Outcome is what became of one credential.
type Outcome string

// The outcomes of an [Attempt].
const (
	// Accepted means that the server takes the credential. Another factor may
	// have been needed, or the key's private half may be out of reach.
	Accepted Outcome = "accepted"
	// Refused means that the server turned the credential down.
	Refused Outcome = "refused"
	// Unusable means that it could not be read, or could not sign.
	Unusable Outcome = "unusable"
	// NotAllowed means that the server or the configuration rules out its method
	// or algorithm.
	NotAllowed Outcome = "not_allowed"
	// NotTried means that the login ended before its turn.
	NotTried Outcome = "not_tried"
)
