package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/sshconfig"
)

// keyScanTimeout keeps dead hosts from holding up the question. A host that is
// only slow is asked about when its turn comes.
const keyScanTimeout = 5 * time.Second

// askHostKeys asks once about all unknown host keys, and once more for each
// layer of unknown jump hosts. After a no, those hosts fail as unknown.
func (a *app) askHostKeys(ctx context.Context, hosts []sshure.Host) error {
	// The login of a single host asks by itself, and saves a connection.
	if len(hosts) < 2 || a.acceptNew || a.client.Prompt == nil {
		return nil
	}
	for len(hosts) > 0 {
		var keys []*sshure.HostKey
		keys, hosts = a.scanHostKeys(ctx, hosts)
		if len(keys) == 0 {
			break
		}
		trusted, err := a.confirm(ctx, hostKeyQuestion(keys))
		if !trusted {
			a.keysDeclined.Store(true)
			return err
		}
		for _, key := range keys {
			if err := key.Trust(); err != nil {
				return fmt.Errorf("recording the host key of %s: %w", key.Hop, err)
			}
		}
	}
	return context.Cause(ctx)
}

// scanHostKeys returns the keys to ask about, and the hosts that lie behind one.
func (a *app) scanHostKeys(ctx context.Context, hosts []sshure.Host) (keys []*sshure.HostKey, behind []sshure.Host) {
	found := make([]*sshure.HostKey, len(hosts))
	for r := range sshure.EachHost(ctx, sshure.Pace{Parallel: a.parallel}, hosts, a.unknownKey) {
		// The login meets any error again, and reports it.
		found[r.Index] = r.Value
	}
	seen := map[string]bool{}
	for i, key := range found {
		if key == nil {
			continue
		}
		if key.Jump {
			behind = append(behind, hosts[i])
		}
		if !seen[key.Name] {
			seen[key.Name] = true
			keys = append(keys, key)
		}
	}
	return keys, behind
}

// unknownKey returns the first key on the way to host that ssh would ask about,
// or nil.
func (a *app) unknownKey(ctx context.Context, host sshure.Host) (*sshure.HostKey, error) {
	if known, err := a.client.Knows(ctx, host); known || err != nil {
		return nil, err
	}
	target, err := a.client.Resolve(ctx, host)
	if err != nil {
		return nil, err
	}
	hops := append(slices.Clone(target.Jumps), target)
	if !slices.ContainsFunc(hops, asksAboutKeys) {
		return nil, nil
	}
	// A jump host may want a password or a touch, which takes a person's time.
	if len(target.Jumps) == 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, keyScanTimeout)
		defer cancel()
	}
	key, err := a.client.HostKey(ctx, host)
	if err != nil || key.Problem == nil || key.Problem.Cause != sshure.HostKeyUnknown {
		return nil, err
	}
	if key.Jump {
		hops = hops[:len(hops)-1]
	} else {
		hops = hops[len(hops)-1:]
	}
	if slices.ContainsFunc(hops, func(hop *sshure.Target) bool { return !asksAboutKeys(hop) }) {
		return nil, nil
	}
	return key, nil
}

// asksAboutKeys is false under VerifyHostKeyDNS, where only the login learns what DNS says.
func asksAboutKeys(hop *sshure.Target) bool {
	s := hop.Settings
	return s.Get(sshconfig.StrictHostKeyChecking) == "ask" && !s.Bool(sshconfig.BatchMode) && !s.Bool(sshconfig.VerifyHostKeyDNS)
}

func hostKeyQuestion(keys []*sshure.HostKey) string {
	var rows [][]string
	for _, key := range keys {
		rows = append(rows, []string{"  " + key.Hop, strings.TrimPrefix(key.Key.Type(), "ssh-"), pubkey.Fingerprint(key.Key)})
	}
	return "These host keys are not on file:" + columns(rows) + "\nTrust and record them?"
}
