package sshure

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/sshure/sshure/internal/budget"
	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/internal/hostkey"
	"github.com/sshure/sshure/internal/login"
	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/sshconfig"
)

// maxQuote bounds the text of a host or a proxy within a message.
const maxQuote = 300

// maxBannerKept bounds a banner within an error.
const maxBannerKept = 16 << 10

// diagnose explains err from the evidence of the hop's latest connection alone.
func (h *hop) diagnose(err error) error {
	var deeper *LoginError
	switch {
	case errors.As(err, &deeper), errors.Is(err, net.ErrClosed) && !h.dialled:
		return err
	case errors.Is(err, context.Canceled):
		return h.interrupted(err)
	}
	e := h.evidence
	failure := &LoginError{Hop: h.host.Name, Jump: h.jump, Attempts: h.attempts(), Banner: escape.Text(clip(e.Banner+e.Notice, maxBannerKept)), Err: err}
	var untrusted *hostkey.Error
	switch {
	case errors.Is(err, budget.ErrThrottled):
		failure.Err = errors.Join(err, ErrSkipped)
		failure.Diagnosis = Diagnosis{Cause: Throttled, Certain: true,
			Message: "not tried: more failed logins now would get this address banned by the server",
			Fix:     "mend the logins that failed, then try again in a few seconds or with a longer --timeout"}
	case errors.As(err, &untrusted):
		failure.Diagnosis = h.diagnoseHostKey(untrusted)
	case !h.dialled:
		failure.Diagnosis = h.diagnoseDial(err)
		if c := failure.Cause; h.through != nil && (c == ForwardingProhibited || c == HostKeyChanged) {
			failure.Hop, failure.Jump = h.through.target.host.Name, true
		}
	case errors.Is(err, login.ErrUnproven):
		failure.Diagnosis = Diagnosis{Cause: PublicKeyNotAllowed, Certain: true,
			Message: "the server lets " + h.Settings.User + " in without asking for the key, so the key cannot be proved",
			Fix:     "have the host's sshd ask for keys: PubkeyAuthentication yes, and PermitEmptyPasswords no"}
	case len(e.Methods) == 0, errors.Is(err, login.ErrEndlessBanner):
		failure.Diagnosis = h.diagnoseHandshake(err)
	default:
		failure.Diagnosis = h.diagnoseRefusal(err)
	}
	if e.NeedsSSH != "" && h.reason == "" && failure.Cause != PasswordRefused {
		failure.Fix = fmt.Sprintf("put OpenSSH's ssh on PATH (not on Windows), which sshure needs here: %s", e.NeedsSSH)
	}
	failure.Message, failure.Fix = escape.Line(failure.Message), escape.Line(failure.Fix)
	return failure
}

// interrupted is the error of a login whose context ended.
func (t *Target) interrupted(cause error) error {
	if !timedOut(cause) {
		return fmt.Errorf("%w: the login to %s was interrupted: %w", ErrSkipped, t.host.Name, cause)
	}
	return &LoginError{Hop: t.host.Name, Jump: t.jump, Err: cause, Diagnosis: Diagnosis{
		Cause: ConnectionTimeout, Certain: true, Message: "no login to " + t.address() + " within the time limit", Fix: t.timeoutFix(),
	}}
}

func (h *hop) diagnoseHostKey(e *hostkey.Error) Diagnosis {
	switch e.Kind {
	case hostkey.Unknown:
		return Diagnosis{Cause: HostKeyUnknown, Certain: true,
			Message: e.Error(),
			Fix:     fmt.Sprintf("compare it with the host's own, then: sshure trust %s --fingerprint %s", h.words(), pubkey.Fingerprint(e.Key))}
	case hostkey.Changed:
		d := Diagnosis{Cause: HostKeyChanged, Certain: true, Fix: h.replaceKeyFix(),
			Message: e.Error()}
		if h.host.HostKey != nil {
			d.Fix = "find out whether the host was reinstalled or another machine answers, before pinning its new key"
		}
		return d
	case hostkey.Weak:
		return Diagnosis{Cause: NoCommonAlgorithm, Certain: true, Message: e.Error(),
			Fix: "give the host a longer key or an Ed25519 one; RequiredRSASize" + at(h.Settings, sshconfig.RequiredRSASize) + " sets the least size"}
	case hostkey.Revoked:
		return Diagnosis{Cause: HostKeyRevoked, Certain: true,
			Message: e.Error(),
			Fix:     "give the host a new key from its console (ssh-keygen -A, after removing the old ones), then: sshure trust " + h.words()}
	}
	return Diagnosis{Cause: HostCertificateInvalid, Certain: true,
		Message: e.Error(),
		Fix:     fmt.Sprintf("sign the host's key again: ssh-keygen -s CA -h -I %s -n %s HOST_KEY.pub", h.Settings.HostName, h.Settings.HostName)}
}

func (t *Target) replaceKeyFix() string {
	return fmt.Sprintf("if the host was reinstalled, get its fingerprint from its console, then: sshure trust %s --replace --fingerprint FP", t.words())
}

// at returns " (file:line)" for a keyword that is set, and otherwise "".
func at(s *sshconfig.Settings, keyword sshconfig.Keyword) string {
	if s.IsSet(keyword) {
		return " (" + s.Origin(keyword).String() + ")"
	}
	return ""
}

// quote returns the start of a host's text, on one line.
func quote(text string) string { return `"` + excerpt(text) + `"` }

func clip(text string, size int) string {
	if len(text) > size {
		return strings.ToValidUTF8(text[:size], "") + "..."
	}
	return text
}
