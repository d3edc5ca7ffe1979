package login

import (
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/identity"
	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/sshconfig"
)

// MaxRounds stays under x/crypto's own cap, whose error would hide the evidence.
const MaxRounds = 63

// ErrMethod marks a credential whose method the server or the configuration
// rules out.
var ErrMethod = errors.New("method not allowed")

// rounds tracks the one credential that is with the server. A static list of
// methods would skip a second publickey method, and let one signer's error drop
// all the keys after it.
type rounds struct {
	current   *Offer
	started   time.Time
	writes    int64
	successes int
}

func (h *handshake) nextRound(state *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
	// x/crypto takes a dead link inside a method for one more refusal.
	if h.wire.failed.Load() || h.ctx.Err() != nil {
		return nil, io.EOF
	}
	if h.flooded {
		return nil, ErrEndlessBanner
	}
	h.Remaining = state.AllowedMethods
	if h.Methods == nil {
		h.ready(state.Metadata, state.Algorithms, state.AllowedMethods)
	}
	passed := len(state.PartialSuccessMethods) > h.successes
	h.successes = len(state.PartialSuccessMethods)
	h.settle(passed)
	if passed {
		h.requeue()
	}
	if h.Exhausted = len(state.TriedMethods)+h.successes >= MaxRounds; h.Exhausted {
		return nil, ErrRefused
	}
	for _, method := range h.order() {
		if !slices.Contains(h.Remaining, method) {
			continue
		}
		var next ssh.AuthMethod
		switch {
		case method == PublicKey:
			next = h.nextKey()
		case h.Only != nil && !h.proven() && slices.Contains(h.Remaining, PublicKey):
		case h.handOver():
			return nil, ErrRefused
		case method == Password:
			next = h.nextPassword()
		case method == Interactive:
			next = h.nextInteractive()
		}
		if next != nil {
			return next, nil
		}
	}
	h.handOver()
	return nil, ErrRefused
}

// order returns the methods to try. A supplied password goes by the password
// method first, where no prompt has to be interpreted.
func (h *handshake) order() []string {
	order := []string{PublicKey, Interactive, Password}
	if h.Password != nil {
		order = []string{PublicKey, Password, Interactive}
	}
	if preferred := h.Settings.Get(sshconfig.PreferredAuthentications); preferred != "" {
		order = strings.Split(preferred, ",")
	}
	return slices.DeleteFunc(order, func(method string) bool {
		switch method {
		case PublicKey:
			return h.Settings.Get(sshconfig.PubkeyAuthentication) == "no"
		case Password:
			return h.suspect || !h.Settings.Bool(sshconfig.PasswordAuthentication)
		case Interactive:
			return h.suspect || !h.Settings.Bool(sshconfig.KbdInteractiveAuthentication)
		}
		return true
	})
}

// handOver reports whether the system's ssh has a credential that we cannot use.
// It comes before passwords, as it would in ssh.
func (h *handshake) handOver() bool {
	h.NeedsSSH = h.foreignCredential()
	return h.NeedsSSH != "" && h.HaveSSH()
}

func (h *handshake) foreignCredential() string {
	for _, o := range h.Offers {
		if errors.Is(o.Err, identity.ErrForeign) {
			return o.Identity.Name + ": " + o.Err.Error()
		}
		// A forwarded agent signs with a destination-constrained key only for
		// publickey-hostbound-v00, which x/crypto lacks.
		if errors.Is(o.Err, identity.ErrAgentRefused) && h.Keys.AgentForwarded() {
			return "a forwarded agent may sign only for a login that is bound to the host's key"
		}
	}
	if h.Only != nil {
		return ""
	}
	return h.Foreign(h.Remaining)
}

func (h *handshake) begin(o *Offer) {
	if !slices.Contains(h.Offers, o) {
		h.Offers = append(h.Offers, o)
	}
	h.current, h.started, h.writes = o, time.Now(), h.wire.writes.Load()
}

// settle records the server's answer to the current offer.
func (h *handshake) settle(accepted bool) {
	o := h.current
	if o == nil {
		return
	}
	h.current = nil
	o.Took += time.Since(h.started)
	o.Accepted = accepted
	if o.Method == PublicKey {
		if again := h.settleKey(o); again {
			return
		}
	} else {
		h.settleSecret(o)
	}
	o.Refused = !accepted && o.Sent && o.Err == nil
	h.OnOffer(o)
}

// skip records a credential that never goes to the server.
func (h *handshake) skip(o *Offer) {
	h.Offers = append(h.Offers, o)
	h.OnOffer(o)
}

// abandon completes the list of offers once the login has failed.
func (h *handshake) abandon() {
	if o := h.current; o != nil && h.TooMany() {
		// sshd hangs up in place of its last refusal.
		h.settle(false)
	} else if o != nil {
		o.Sent, o.Took = o.Sent || o.Method == PublicKey, time.Since(h.started)
		h.OnOffer(o)
	}
	usable := func(methods ...string) error {
		for _, method := range methods {
			if slices.Contains(h.order(), method) && (slices.Contains(h.Methods, method) || slices.Contains(h.Remaining, method)) {
				return nil
			}
		}
		return ErrMethod
	}
	for h.ctx.Err() == nil && h.fill() {
		id := h.pop()
		if id.Err != nil {
			h.skip(&Offer{Method: PublicKey, Identity: id, Err: id.Err})
		} else {
			h.skip(&Offer{Method: PublicKey, Identity: id, Err: usable(PublicKey)})
		}
	}
	if h.Password != nil && h.Only == nil && !slices.ContainsFunc(h.Offers, func(o *Offer) bool { return o.Identity == nil }) {
		h.skip(&Offer{Method: Password, Err: usable(Password, Interactive)})
	}
}

func (h *handshake) proven() bool {
	return slices.ContainsFunc(h.Offers, func(o *Offer) bool {
		return o.Accepted && o.Identity != nil && pubkey.Same(o.Identity.Key, h.Only)
	})
}
