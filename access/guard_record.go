package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sshure/sshure/internal/bounded"
	"github.com/sshure/sshure/keyring"
)

// remember records the armed guard, so that its new route is known whenever
// this process dies. A guard that moves nothing is safe without a record.
func (g *guardRun) remember(ctx context.Context) error {
	err := g.settleEarlier(ctx)
	if err == nil {
		err = g.record(ctx)
	}
	if err == nil {
		g.warnings = append(g.warnings, follow(ctx, g.first)...)
	}
	if err != nil && g.route != nil {
		return fmt.Errorf("the new route cannot be saved: %w", err)
	}
	return nil
}

func (g *guardRun) record(ctx context.Context) error {
	ring, record, err := g.stored(ctx)
	if err != nil {
		return err
	}
	note, err := sighting(ctx, ring, record, g.first)
	if err != nil {
		return err
	}
	open := keyring.Guard{ID: g.state["id"], Started: time.Now().UTC(), Dir: g.state["folder"], Sudo: g.Sudo}
	if g.route != nil {
		open.Route = *g.route
	}
	return g.update(ctx, func(r *keyring.Record) error {
		note(r)
		r.Guard = &open
		return nil
	})
}

// settleEarlier learns the verdict of a guard that an earlier run left open. It
// has one, since we hold the host's lock.
func (g *guardRun) settleEarlier(ctx context.Context) error {
	_, record, err := g.stored(ctx)
	if err != nil || record.Guard == nil {
		return err
	}
	earlier := record.Guard
	state, err := g.lookUp(ctx, earlier)
	if errors.Is(err, ErrNoGuard) {
		return nil
	} else if err != nil {
		return err
	}
	verdict := "was committed"
	if state["verdict"] != "commit" {
		verdict = "was rolled back: " + state.reason()
	}
	g.warnings = append(g.warnings, fmt.Sprintf("the earlier guard %s %s", earlier.ID, verdict))
	return g.forget(ctx, state)
}

// recall finds the guard that the keyring has open, or else the host's latest.
func (g *guardRun) recall(ctx context.Context) error {
	_, record, err := g.stored(ctx)
	if err != nil {
		return err
	}
	open := cmp.Or(record.Guard, &keyring.Guard{Sudo: g.Sudo})
	if open.Route != (keyring.Route{}) {
		g.route = &open.Route
	}
	g.Sudo = open.Sudo
	g.state, err = g.lookUp(ctx, open)
	g.heard, g.boot = time.Now(), g.state["boot"]
	return err
}

// lookUp asks the host about a guard. If the host has forgotten it, so does the
// keyring, but for a route that has just let us in.
func (g *guardRun) lookUp(ctx context.Context, open *keyring.Guard) (guardState, error) {
	out, err := bounded.Output(guardCommand(ctx, g.conn, open.Sudo, open.Dir, "status"), maxGuardAnswer)
	if err = guardError(err); errors.Is(err, ErrNoGuard) && open.ID != "" {
		gone := guardState{"id": open.ID}
		if g.first.Info().Route == open.Route {
			gone["verdict"] = "commit"
		}
		return nil, errors.Join(err, g.forget(ctx, gone))
	} else if err != nil {
		return nil, err
	}
	return parseGuardState(out)
}

// forget closes the record of a guard that has ended, and keeps its route if it
// was committed.
func (g *guardRun) forget(ctx context.Context, ended guardState) error {
	return g.update(ctx, func(r *keyring.Record) error {
		if r.Guard == nil || r.Guard.ID != ended["id"] {
			return nil
		}
		if route := r.Guard.Route; ended["verdict"] == "commit" && route != (keyring.Route{}) {
			prefer(r, route)
		}
		r.Guard = nil
		return nil
	})
}

// checkRoute warns if a flag or an inventory will keep sending logins to where
// sshd no longer is.
func (g *guardRun) checkRoute(ctx context.Context) {
	if g.route == nil || !g.state.committed() {
		return
	}
	next, err := g.first.Client().Resolve(ctx, g.first.Host())
	if err != nil {
		return
	}
	s := next.Settings
	if port, address := cmp.Or(g.route.Port, s.Port), cmp.Or(g.route.HostName, s.HostName); port != s.Port || !strings.EqualFold(address, s.HostName) {
		g.warnings = append(g.warnings, fmt.Sprintf("sshd is now at %s, port %d: change your inventory or command line, which win over the saved route", address, port))
	}
}

func (g *guardRun) stored(ctx context.Context) (*keyring.Keyring, *keyring.Record, error) {
	ring, err := g.first.Client().State()
	if err != nil {
		return nil, nil, err
	}
	record, err := ring.Get(ctx, g.first.Target().Ref)
	return ring, record, err
}

func (g *guardRun) update(ctx context.Context, change func(*keyring.Record) error) error {
	ring, err := g.first.Client().State()
	if err == nil {
		_, err = ring.Update(ctx, g.first.Target().Ref, change)
	}
	return err
}
