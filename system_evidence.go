package sshure

import (
	"context"
	"slices"

	"github.com/sshure/sshure/internal/identity"
	"github.com/sshure/sshure/internal/login"
	"github.com/sshure/sshure/internal/master"
	"github.com/sshure/sshure/internal/pubkey"
)

// identities lists the keys that ssh may offer, without the means to sign.
func (h *hop) identities(ctx context.Context) []*identity.Identity {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	sources := h.sources()
	return append(sources.First(), sources.Rest(ctx, nil)...)
}

// readLog turns ssh's log into evidence.
func (h *hop) readLog(ctx context.Context, opening login.Opening, log master.Log, in bool) *login.Evidence {
	e := &login.Evidence{Opening: opening, Methods: log.Methods()}
	e.Key, _ = pubkey.Parse(opening.HostKey)
	e.Trusted, e.Remaining = e.Methods != nil, e.Methods
	known := h.identities(ctx)
	if only := h.host.OnlyKey; only != nil {
		known = slices.Insert(known, 0, identity.PublicOnly(only))
	}
	unasked := slices.Clone(h.host.Probe)
	keys, method := log.Keys(), log.Method()
	for i, key := range keys {
		id := h.identify(key, known)
		accepted := in && (key.Partial || i == len(keys)-1 && key.Known && method == login.PublicKey && !log.Guessed())
		probe := slices.IndexFunc(unasked, key.Is)
		if probe >= 0 {
			id, accepted = identity.PublicOnly(unasked[probe]), false
			unasked = slices.Delete(unasked, probe, probe+1)
		}
		o := &login.Offer{Method: login.PublicKey, Identity: id, Probe: probe >= 0, Sent: true, Known: key.Known, Accepted: accepted, Refused: key.Refused}
		if key.Known && !accepted && id.Kind == identity.Memory {
			o.Err = identity.ErrNoPrivateKey
		}
		e.Offers = append(e.Offers, o)
	}
	if in && method != login.PublicKey {
		e.Offers = append(e.Offers, &login.Offer{Method: method, Sent: true, Accepted: true})
	}
	for _, o := range e.Offers {
		h.trace.Attempt(h.host.Name, attemptOf(o))
	}
	h.evidence = e
	return e
}

// identify finds a key of ssh's log among those known. The log gives all the
// certificates of one key the same fingerprint, so a proof counts none of several.
func (h *hop) identify(key master.Key, known []*identity.Identity) *identity.Identity {
	unknown := &identity.Identity{Kind: identity.File, Name: key.Name}
	id := unknown
	for _, other := range known {
		if !key.Is(other.Key) {
			continue
		}
		if h.host.OnlyKey != nil && id != unknown && !pubkey.Same(id.Key, other.Key) {
			return unknown
		}
		if id.Name != key.Name || id == unknown {
			id = other
		}
	}
	return id
}
