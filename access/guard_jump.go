package access

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/sshconfig"
)

const (
	// passageTries bounds the search for a host that is up, for each jump account.
	passageTries    = 3
	passagePatience = 5 * time.Second
	// nowhere stands in for hosts that only a wildcard describes. Nothing listens
	// there, so a failed connection shows that sshd was willing to try.
	nowhere = "localhost:0"
)

// A passage is a connection that a jump host makes for us. A change that closes
// it locks us out of the hosts behind, though the jump host's own login works.
type passage struct {
	jump    *sshure.Target
	address string
}

type passages map[server][]passage

// add notes the passages on the way to address, which lies behind jumps.
func (p passages) add(jumps []*sshure.Target, address string) {
	for _, jump := range slices.Backward(jumps) {
		p[serverOf(jump)] = append(p[serverOf(jump)], passage{jump, address})
		address = addressOf(jump)
	}
}

func addressOf(t *sshure.Target) string {
	return net.JoinHostPort(t.Settings.HostName, strconv.Itoa(t.Settings.Port))
}

// findPassages looks at targets, the keyring and ssh_config. What cannot be read
// or resolved is no way in to keep.
func findPassages(ctx context.Context, client *sshure.Client, targets []*sshure.Target) passages {
	found := passages{}
	note := func(t *sshure.Target) {
		if t != nil {
			found.add(t.Jumps, addressOf(t))
		}
	}
	plain := plainSSH(client)
	resolve := func(host sshure.Host) *sshure.Target {
		t, _ := plain.Resolve(ctx, host)
		return t
	}
	for _, t := range targets {
		note(t)
	}
	var generated []string
	if ring, err := client.State(); err == nil {
		generated = append(generated, ring.ConfigFile())
		records, _ := ring.Recent(ctx)
		for _, r := range records {
			if r.Via != "" {
				note(resolve(sshure.Host{Name: r.Ref().Name}))
			}
		}
	}
	if config, err := sshconfig.Load(client.ConfigFile, generated...); err == nil {
		for chain, names := range config.AliasesBy(sshconfig.ProxyJump) {
			for _, name := range names[:min(len(names), passageTries)] {
				note(resolve(sshure.Host{Name: name}))
			}
			if t := resolve(sshure.Host{Name: "localhost", Jump: chain}); t != nil {
				found.add(t.Jumps, nowhere)
			}
		}
	}
	return found
}

type passagesKey struct{}

// withPassages lets the guards of one run share a search, which covers its targets.
func withPassages(ctx context.Context, client *sshure.Client, targets []*sshure.Target) context.Context {
	return context.WithValue(ctx, passagesKey{}, sync.OnceValue(func() passages { return findPassages(ctx, client, targets) }))
}

// notePassages keeps a passage that works now for each account that we jump by.
func (g *guardRun) notePassages(ctx context.Context) {
	find, ok := ctx.Value(passagesKey{}).(func() passages)
	if !ok {
		find = func() passages { return findPassages(ctx, g.first.Client(), nil) }
	}
	tries := map[string]int{}
	for _, p := range find()[serverOf(g.first.Target())] {
		user := p.jump.Settings.User
		if slices.ContainsFunc(g.passages, func(kept passage) bool { return kept.jump.Settings.User == user }) {
			continue
		}
		if tries[user]++; tries[user] > passageTries && p.address != nowhere {
			continue
		}
		if g.pass(ctx, p) == nil {
			g.passages = append(g.passages, p)
		}
	}
}

// checkPassages fails if a passage that worked before the change no longer does.
func (g *guardRun) checkPassages(ctx context.Context) error {
	for _, p := range g.passages {
		if err := g.pass(ctx, p); err != nil {
			return fmt.Errorf("%s is a jump host, and the hosts behind it would be cut off: %w", p.jump.Ref.Name, err)
		}
	}
	return nil
}

func (g *guardRun) pass(ctx context.Context, p passage) error {
	conn := g.conn
	// A new route is saved for our own account alone.
	if p.jump.Settings.User != g.first.Target().Settings.User && g.route == nil {
		var err error
		if conn, err = g.first.Client().LoginTarget(ctx, p.jump); err != nil {
			return err
		}
		defer conn.Close()
	}
	ctx, cancel := context.WithTimeout(ctx, passagePatience)
	defer cancel()
	through, err := conn.DialContext(ctx, "tcp", p.address)
	switch {
	case err == nil:
		_ = through.Close()
	case p.address == nowhere && errors.Is(err, sshure.PortClosed):
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("%s does not answer it", p.address)
	}
	return err
}
