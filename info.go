package sshure

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/internal/identity"
	"github.com/sshure/sshure/internal/login"
)

// defaultMaxAuthTries is sshd's. A client cannot see the real one.
const defaultMaxAuthTries = 6

// info describes a login that worked.
func (h *hop) info() Info {
	e := h.evidence
	info := Info{
		HostKey: e.Key, HostKeyName: h.check.Name(), HostKeyAdded: h.check.Added(), ServerVersion: escape.Line(e.Version), Route: h.route,
		Attempts: h.attempts(), Suspect: h.check.Suspect(), Warnings: slices.Clone(h.check.Warnings()),
	}
	if h.through != nil {
		info.Jump = &h.through.info
		for _, warning := range h.through.info.Warnings {
			info.Warnings = append(info.Warnings, h.through.target.host.Name+": "+warning)
		}
	}
	failures, sha1 := 0, strings.HasSuffix(e.Algorithms.KeyExchange, "-sha1") || e.Algorithms.HostKey == ssh.KeyAlgoRSA || e.Algorithms.HostKey == ssh.CertAlgoRSAv01
	for _, o := range h.offers() {
		if o.Refused && !o.Probe {
			failures++
		}
		if !o.Accepted {
			continue
		}
		a := attemptOf(o)
		if info.Credential.Key == nil {
			info.Credential = a
		}
		sha1 = sha1 || o.Algorithm == ssh.KeyAlgoRSA
		info.Interactive = info.Interactive || o.Asked && e.Typed == nil || a.Key != nil && strings.HasPrefix(a.Key.Type(), "sk-")
		info.Warnings = append(info.Warnings, h.keyWarnings(o, failures)...)
	}
	if sha1 {
		info.Warnings = append(info.Warnings, "this login depends on SHA-1, which current clients refuse by default: upgrade the server's SSH")
	}
	if info.Suspect && len(h.check.Warnings()) == 0 {
		info.Warnings = append(info.Warnings, "the host key has changed, and StrictHostKeyChecking lets that pass: "+h.replaceKeyFix())
	}
	return info
}

func (h *hop) keyWarnings(o *login.Offer, failures int) (warnings []string) {
	id := o.Identity
	if id == nil {
		return nil
	}
	from, until := lifetime(id.Key)
	if left := time.Until(until); !until.IsZero() && (left < time.Hour || !from.IsZero() && left < 7*24*time.Hour && left < until.Sub(from)/10) {
		warnings = append(warnings, fmt.Sprintf("the certificate %s expires in %s, at %s", escape.Line(id.Name), span(left), moment(until)))
	}
	if failures >= defaultMaxAuthTries-2 {
		warnings = append(warnings, fmt.Sprintf("%d keys were refused before the right one, and sshd's MaxAuthTries is %d by default: %s", failures, defaultMaxAuthTries, h.chooseKeyFix()))
	}
	if id.Archived && h.host.OnlyKey == nil {
		warnings = append(warnings, "only an archived key got in, so the host may have been restored or rolled back: run sshure rotate "+h.words())
	} else if id.Kind == identity.Managed && h.host.OnlyKey == nil && !h.looksUp(id.Name) {
		warnings = append(warnings, "only its host key led to the managed key, so plain ssh has none for this name: run sshure adopt "+h.words())
	}
	return warnings
}
