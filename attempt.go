package sshure

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/internal/identity"
	"github.com/sshure/sshure/internal/login"
	"github.com/sshure/sshure/internal/pubkey"
)

// offers returns the credentials of all the hop's connections.
func (h *hop) offers() []*login.Offer { return slices.Concat(h.earlier, h.evidence.Offers) }

func (h *hop) attempts() []Attempt {
	attempts := []Attempt{}
	for _, o := range h.offers() {
		attempts = append(attempts, attemptOf(o))
	}
	return attempts
}

func attemptOf(o *login.Offer) Attempt {
	a := Attempt{Kind: escape.Line(o.Method), Took: o.Took}
	if id := o.Identity; id != nil {
		a.Kind, a.Name, a.Origin, a.Key, a.Archived = id.Kind, escape.Line(id.Name), escape.Line(id.Origin), id.Key, id.Archived
	}
	switch {
	case o.Accepted:
		a.Outcome = Accepted
	case o.Known && errors.Is(o.Err, identity.ErrNoPrivateKey):
		a.Outcome, a.Detail = Accepted, "but "+o.Err.Error()
	case errors.Is(o.Err, login.ErrMethod):
		a.Outcome = NotAllowed
	case errors.Is(o.Err, login.ErrAlgorithm):
		a.Outcome, a.Detail = NotAllowed, strings.TrimPrefix(o.Err.Error(), login.ErrAlgorithm.Error()+": ")
	case o.Err != nil:
		a.Outcome, a.Detail = Unusable, escape.Line(o.Err.Error())
	case o.Refused && o.Signed:
		a.Outcome, a.Detail = Refused, "known to the server, which then turned the login down"
	case o.Refused:
		a.Outcome, a.Detail = Refused, validity(a.Key)
	case o.Sent:
		a.Outcome, a.Detail = NotTried, "the login ended before the server answered"
	default:
		a.Outcome = NotTried
	}
	return a
}

// lifetime returns a certificate's validity. Either end is zero where it is open.
func lifetime(key ssh.PublicKey) (from, until time.Time) {
	const farFuture = 1 << 40
	cert := pubkey.Certificate(key)
	if cert != nil && cert.ValidAfter > 0 {
		from = time.Unix(int64(min(cert.ValidAfter, farFuture)), 0)
	}
	if cert != nil && cert.ValidBefore < farFuture {
		until = time.Unix(int64(cert.ValidBefore), 0)
	}
	return from, until
}

func expired(key ssh.PublicKey) bool {
	_, until := lifetime(key)
	return !until.IsZero() && !time.Now().Before(until)
}

func early(key ssh.PublicKey) bool {
	from, _ := lifetime(key)
	return time.Now().Before(from)
}

func validity(key ssh.PublicKey) string {
	switch from, until := lifetime(key); {
	case expired(key):
		return "valid until " + moment(until)
	case early(key):
		return "valid from " + moment(from)
	}
	return ""
}

func moment(t time.Time) string {
	if t.Format(time.DateOnly) == time.Now().Format(time.DateOnly) {
		return t.Format("15:04 today")
	}
	return t.Format("2006-01-02 15:04")
}

// span gives a duration in the largest unit that suits it.
func span(d time.Duration) string {
	switch d = d.Abs(); {
	case d < 2*time.Minute:
		return fmt.Sprintf("%.0f s", d.Seconds())
	case d < 2*time.Hour:
		return fmt.Sprintf("%.0f min", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0f h", d.Hours())
	}
	return fmt.Sprintf("%.0f days", d.Hours()/24)
}
