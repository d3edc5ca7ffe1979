package sshure

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/login"
	"github.com/sshure/sshure/internal/pubkey"
)

// A full sshd drops connections at random, and other clients' handshakes are soon
// over, so a drop is tried again after a growing pause.
const (
	dropRetries = 4
	dropPause   = 100 * time.Millisecond
)

// login makes a new connection to t by the first of its routes that works.
func (c *Client) login(ctx context.Context, first *Target) (*link, error) {
	var best error
	for t := first; t != nil; t = t.next {
		start := time.Now()
		l, err := c.loginByRoute(ctx, t)
		traceOf(ctx).Done(t.host.Name, time.Since(start), err)
		if err == nil {
			// Only a guard's route keeps the host key under its old name.
			if l.info.FellBack = t != first; l.info.FellBack && first.route.HostKeyAlias != "" {
				l.info.Warnings = append(l.info.Warnings, fmt.Sprintf("the saved route to %s failed, so %s was taken; plain ssh follows after a key change or sshure guard %s",
					first.address(), t.address(), t.words()))
			}
			return l, nil
		}
		var failure, earlier *LoginError
		if best == nil || errors.As(err, &failure) && errors.As(best, &earlier) && failure.Cause.stage() > earlier.Cause.stage() {
			best = err
		}
		if ctx.Err() != nil {
			break
		}
	}
	return nil, best
}

func (c *Client) loginByRoute(ctx context.Context, t *Target) (*link, error) {
	h, err := c.newHop(ctx, t)
	if err != nil {
		return nil, err
	}
	h.reason = h.needsSSH(ctx)
	for drops := 0; ; {
		connect := h.native
		if h.reason != "" {
			connect = h.system
		}
		l, err := h.attempt(ctx, connect)
		switch e := h.evidence; {
		case err == nil:
			return c.adopt(l)
		case ctx.Err() != nil && !timedOut(context.Cause(ctx)):
			return nil, h.interrupted(err) // a caller's own cause says nothing about the host
		case ctx.Err() != nil || h.reason != "":
		case e.NeedsSSH != "" && systemSSH() != "":
			h.reason = e.NeedsSSH
			continue
		case h.dnsMayVouch(err) && systemSSH() != "":
			h.reason = h.dnsReason()
			continue
		case e.TurnedAway() && drops < dropRetries:
			pause := dropPause << drops
			if drops++; sleep(ctx, pause+rand.N(pause)) {
				continue
			}
		case (e.TooMany() || e.Exhausted) && h.makeRoom():
			continue
		}
		return nil, h.diagnose(err)
	}
}

// makeRoom plans another connection after one that ended at MaxAuthTries, and
// reports whether it is worth making. Our own keys and a supplied password always
// get their turn, and never cost one of ssh's keys the turn it would have had.
func (h *hop) makeRoom() bool {
	var skip []ssh.PublicKey
	displaced, waiting := 0, false
	if h.evidence.Exhausted { // The limit was ours, so ssh would have gone on with them all.
		displaced = len(h.evidence.Offers)
	}
	for _, o := range h.evidence.Offers {
		switch {
		case o.Identity == nil:
			waiting = waiting || !o.Sent && o.Err == nil
		case o.Identity.Key == nil:
		case o.Sent || o.Err != nil:
			skip = append(skip, o.Identity.Key)
			if o.Sent && (o.Identity.Ours() || o.Identity.Promoted) {
				displaced++
			}
		case o.Identity.Ours():
			waiting = true
		case displaced > 0:
			displaced, waiting = displaced-1, true
		default:
			skip = append(skip, o.Identity.Key)
		}
	}
	if !waiting && displaced == 0 || len(skip) == 0 || h.host.OnlyKey != nil || h.evidence.Partial() {
		return false
	}
	// With only displaced turns left, they can go to nothing but a typed password.
	askable := h.client.canAsk(h.Target) && !slices.Equal(h.evidence.Methods, []string{login.PublicKey})
	if !waiting && (!askable || slices.ContainsFunc(h.evidence.Offers, refusedPassword)) {
		return false
	}
	h.skip = append(h.skip, skip...)
	for _, o := range h.evidence.Offers {
		if o.Identity != nil && slices.ContainsFunc(skip, func(key ssh.PublicKey) bool { return pubkey.Same(key, o.Identity.Key) }) {
			h.earlier = append(h.earlier, o)
		}
	}
	return true
}
