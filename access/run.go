package access

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/keyring"
)

type verb string

const (
	adopt  verb = "adopt"
	rotate verb = "rotate"
	revoke verb = "revoke"
)

// maxKept bounds the logins that stay open between the two halves of a run.
const maxKept = 256

// A run is one call of Adopt, Rotate or Revoke. Hosts may share a key file, so
// every host secures its way in (steps 0 to 4, in secure.go) before any host
// removes a key (steps 5 to 7, in retire.go).
type run struct {
	Options
	verb    verb
	revoked KeySet
	client  *sshure.Client

	ring    *keyring.Keyring
	plain   *sshure.Client
	changes []*change
	failed  []*change               // those that could not secure a way in
	holders func() (holders, error) // as they are once all hosts have tried
	kept    atomic.Int32
	queue   sync.Mutex // for edits that have met another

	configured configAliases

	asking     sync.Mutex
	asked      bool
	consentErr error
}

func (r *run) all(ctx context.Context, hosts []sshure.Host) iter.Seq[sshure.Result[Report]] {
	return func(yield func(sshure.Result[Report]) bool) {
		r := &run{Options: r.Options, verb: r.verb, revoked: r.revoked, client: r.client, plain: plainSSH(r.client)}
		r.holders = sync.OnceValues(func() (holders, error) { return findHolders(ctx, r.ring) })
		distinct, targets := r.prepare(ctx, hosts)
		defer func() {
			for _, c := range r.changes {
				c.close(ctx)
			}
		}()
		finish := func(c *change, err error) bool {
			c.close(ctx)
			for _, i := range c.indexes {
				result := sshure.Result[Report]{Host: hosts[i], Index: i, Value: c.report, Err: err, Warnings: c.warnings, Took: c.took}
				if !yield(result) {
					return false
				}
			}
			return true
		}

		waves := bastionsLast(targets)
		for result := range inWaves(ctx, r.client.Pace, distinct, waves, r.step((*change).secure)) {
			c := r.changes[result.Index]
			if c.took = result.Took; result.Err != nil {
				r.failed, c.old = append(r.failed, c), nil
			}
			if len(c.old) == 0 && !finish(c, result.Err) {
				return
			}
		}
		for i := range waves {
			waves[i] = slices.DeleteFunc(waves[i], func(i int) bool { return len(r.changes[i].old) == 0 })
		}
		for result := range inWaves(ctx, r.client.Pace, distinct, waves, r.step((*change).retire)) {
			c := r.changes[result.Index]
			if errors.Is(result.Err, sshure.ErrSkipped) && c.report.Installed != "" {
				result.Err = c.unfinished(fmt.Errorf("the new key is in place, but removing the old one was %v", result.Err)) // the host was changed, so it is not skipped
			}
			if c.took += result.Took; !finish(c, result.Err) {
				return
			}
		}
	}
}

// prepare makes one change for each account at each host, however many of hosts
// name it, and returns their hosts and targets.
func (r *run) prepare(ctx context.Context, hosts []sshure.Host) (distinct []sshure.Host, targets []*sshure.Target) {
	var ringErr error
	r.ring, ringErr = r.client.State()
	byRef := map[keyring.Ref]*change{}
	for i, host := range hosts {
		target, err := r.client.Resolve(ctx, host)
		c := &change{run: r, host: host, claim: keyring.NewClaim(string(r.verb)), unusable: errors.Join(ringErr, err)}
		if err == nil {
			c.ref = target.Ref
			if first, ok := byRef[unnamed(c.ref)]; ok {
				first.indexes, first.aliases = append(first.indexes, i), append(first.aliases, alias{host.Name, target})
				continue
			}
			byRef[unnamed(c.ref)] = c
		}
		c.indexes, c.aliases = []int{i}, []alias{{host.Name, target}}
		r.changes, distinct, targets = append(r.changes, c), append(distinct, host), append(targets, target)
	}
	return distinct, targets
}

// step adapts one half of the state machine to inWaves.
func (r *run) step(half func(*change, context.Context) error) func(context.Context, int) (struct{}, error) {
	return func(ctx context.Context, i int) (struct{}, error) {
		c := r.changes[i]
		if c.unusable != nil {
			return struct{}{}, c.unusable
		}
		err := half(c, ctx)
		if err != nil && c.claimed && (ctx.Err() != nil || errors.Is(err, sshure.ErrUnknown)) {
			err = c.unfinished(err)
		}
		if err != nil {
			c.close(ctx)
		}
		return struct{}{}, err
	}
}

// consent returns nil if the keyring may become the only way in to a host.
func (r *run) consent(ctx context.Context) error {
	if !r.ring.IsDefault() || r.DryRun {
		return nil
	}
	r.asking.Lock()
	defer r.asking.Unlock()
	if !r.asked {
		r.asked, r.consentErr = true, errors.New("nobody agreed to that")
		if r.Consent != nil {
			r.consentErr = r.Consent(ctx, fmt.Sprintf("Afterwards %s is the only way in. Is that folder kept safe?", r.ring))
		}
	}
	if r.consentErr != nil {
		return fmt.Errorf("afterwards only keys in %s would get in (%w); if that folder lasts, pass --yes or name it with --state, or else add a --rescue-key", r.ring, r.consentErr)
	}
	return nil
}
