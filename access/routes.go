package access

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/keyring"
)

// maxRoutes is how many saved routes are kept. A restored backup or an older
// generation can bring an earlier one back.
const maxRoutes = 3

// prefer makes route the one that is tried first, and the one that plain ssh takes.
func prefer(r *keyring.Record, route keyring.Route) {
	others := slices.DeleteFunc(r.Routes, func(other keyring.Route) bool { return other == route })
	r.Routes = append([]keyring.Route{route}, others[:min(len(others), maxRoutes-1)]...)
}

// follow returns a function that brings plain ssh, which tries no second route, to
// where conn has found the host. Call follow before the host's name is recorded,
// and the function after. It returns warnings.
func follow(ctx context.Context, conn *sshure.Conn) func() []string {
	ring, err := conn.Client().State()
	if err != nil {
		return func() []string { return nil }
	}
	former, err := ring.Namesake(ctx, conn.Target().Ref)
	return func() []string {
		if err == nil {
			err = preferTaken(ctx, conn, ring)
		}
		if err == nil && len(former.Names) > 0 {
			err = release(ctx, conn.Client(), ring, conn.Host().Name)
		}
		if err != nil {
			return []string{"plain ssh may take a route that is out of date: " + err.Error()}
		}
		return nil
	}
}

// preferTaken prefers the route that conn took if a saved one failed before it, as
// it does once a host is rebuilt.
func preferTaken(ctx context.Context, conn *sshure.Conn, ring *keyring.Keyring) error {
	if !conn.Info().FellBack {
		return nil
	}
	taken := conn.Target()
	_, err := ring.Update(ctx, taken.Ref, func(r *keyring.Record) error {
		// The zero route is the configured one.
		routes := append(slices.Clone(r.Routes), keyring.Route{})
		i := slices.IndexFunc(routes, func(route keyring.Route) bool {
			return cmp.Or(route.Port, r.Port) == taken.Settings.Port && strings.EqualFold(cmp.Or(route.HostName, r.HostName), taken.Settings.HostName)
		})
		if i > 0 {
			prefer(r, routes[i])
		}
		return nil
	})
	return err
}

// release keeps records from steering a name that leads elsewhere now, after an
// edit of ssh_config or of an inventory. The last that it led to keeps offering
// its keys. Those before lose the name, or they would use up MaxAuthTries.
func release(ctx context.Context, client *sshure.Client, ring *keyring.Keyring, typed string) error {
	// Flags may have sent this one login elsewhere.
	plain, err := plainSSH(client).Resolve(ctx, sshure.Host{Name: typed})
	if err != nil {
		return nil //nolint:nilerr // an inventory's label, which ssh would not take either
	}
	now, err := ring.Get(ctx, plain.Ref)
	if err != nil {
		return err
	}
	records, err := ring.Recent(ctx)
	named := func(n keyring.Name) bool { return n.Typed == typed }
	records = slices.DeleteFunc(records, func(r *keyring.Record) bool {
		return !slices.ContainsFunc(r.Names, named) || r.User != now.User || unnamed(r.Ref()) == unnamed(now.Ref())
	})
	if !slices.ContainsFunc(records, func(r *keyring.Record) bool { return !r.Names[slices.IndexFunc(r.Names, named)].Left }) {
		return err
	}
	for _, former := range records {
		old := former.Names[slices.IndexFunc(former.Names, named)].Left
		_, err := ring.Update(ctx, former.Ref(), func(r *keyring.Record) error {
			if i := slices.IndexFunc(r.Names, named); i >= 0 && old && len(now.Live()) > 0 {
				r.Names = slices.Delete(r.Names, i, i+1)
			} else if i >= 0 {
				r.Names[i].Left = true
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
