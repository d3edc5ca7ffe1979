package sshure

import (
	"context"
	"time"

	"golang.org/x/crypto/ssh"
)

// A Trace is a set of hooks on the steps of a login, after net/http/httptrace.
// Any hook may be nil, and logins in parallel call them in parallel. Each hook
// is given the hop's name. None is given a secret.
type Trace struct {
	// Dial reports a connection to address, or the failure to make one. The route
	// is empty for plain TCP, and otherwise names the jump host or proxy.
	Dial func(hop, address, route string, took time.Duration, err error)
	// Handshake reports a finished key exchange with a trusted host.
	Handshake func(hop string, h Handshake)
	// Attempt reports what became of one credential.
	Attempt func(hop string, a Attempt)
	// Banner gives the server's text for users, escaped.
	Banner func(hop, text string)
	// ProxyOutput gives what a ProxyCommand writes to its stderr, escaped.
	ProxyOutput func(hop, text string)
	// SystemSSH reports that the login goes through the system's ssh, and why.
	SystemSSH func(hop, reason string)
	// Note reports anything else that shaped the login, such as a recorded host
	// key or a configured algorithm that is not available.
	Note func(hop, text string)
	// Done reports the end of the hop's login.
	Done func(hop string, took time.Duration, err error)
}

// A Handshake describes a key exchange.
type Handshake struct {
	ServerVersion string
	HostKey       ssh.PublicKey
	Algorithms    ssh.NegotiatedAlgorithms
	// Methods are the ways to log in that the server offers.
	Methods []string
	Took    time.Duration
}

type traceKey struct{}

// WithTrace returns a context whose logins report to trace.
func WithTrace(ctx context.Context, trace *Trace) context.Context {
	return context.WithValue(ctx, traceKey{}, trace)
}

// traceOf returns ctx's trace with every hook set.
func traceOf(ctx context.Context) Trace {
	var t Trace
	if set, ok := ctx.Value(traceKey{}).(*Trace); ok && set != nil {
		t = *set
	}
	if t.Dial == nil {
		t.Dial = func(string, string, string, time.Duration, error) {}
	}
	if t.Handshake == nil {
		t.Handshake = func(string, Handshake) {}
	}
	if t.Attempt == nil {
		t.Attempt = func(string, Attempt) {}
	}
	if t.Done == nil {
		t.Done = func(string, time.Duration, error) {}
	}
	for _, hook := range []*func(string, string){&t.Banner, &t.ProxyOutput, &t.SystemSSH, &t.Note} {
		if *hook == nil {
			*hook = func(string, string) {}
		}
	}
	return t
}
