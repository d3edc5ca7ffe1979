package access

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/keyring"
	"github.com/sshure/sshure/sshconfig"
)

// maxRoutes is how many saved routes are kept. A restored backup or an older
// generation can bring an earlier one back.
const maxRoutes = 3

// prefer makes route the one that is tried first, and the one that plain ssh takes.
func prefer(r *keyring.Record, route keyring.Route) {
	others := slices.DeleteFunc(r.Routes, func(other keyring.Route) bool { return other == route })
	r.Routes = append([]keyring.Route{route}, others[:min(len(others), maxRoutes-1)]...)
}

// follow brings plain ssh, which tries no second route, to where conn has found the
// host, under conn's name for it and under aliases. It returns warnings.
func follow(ctx context.Context, conn *sshure.Conn, aliases ...alias) (warnings []string) {
	ring, err := conn.Client().State()
	if err != nil {
		return nil
	}
	warn := func(text string) { warnings = append(warnings, text) }
	err = preferTaken(ctx, conn, ring)
	for _, a := range slices.Concat([]alias{{typed: conn.Host().Name}}, aliases) {
		if err == nil {
			err = release(ctx, conn, ring, a.typed, warn)
		}
	}
	if err != nil {
		warn("plain ssh may take a route that is out of date: " + err.Error())
	}
	return warnings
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

// release keeps records from steering a name that leads to conn's host now, after
// an edit of ssh_config or of an inventory.
func release(ctx context.Context, conn *sshure.Conn, ring *keyring.Keyring, typed string, warn func(string)) error {
	records, err := ring.Recent(ctx)
	if err != nil {
		return err
	}
	own, err := ring.Get(ctx, conn.Target().Ref)
	if err != nil {
		return err
	}
	config, ref := configOf(conn.Client()), own.Ref()
	login := keyring.PublicKeyOf(acceptedKey(conn.Info()).Key)
	nameIn := func(r *keyring.Record) *keyring.Name {
		// A record without host keys names no config either, and its key vouches for it.
		vouched := r.Key(login) != nil && r.Key(login).HostKey == (keyring.PublicKey{})
		if name := r.Name(typed); name != nil && (name.Config == config || vouched) && ledTo(*name, r) {
			return name
		}
		return nil
	}
	records = slices.DeleteFunc(records, func(r *keyring.Record) bool {
		if nameIn(r) == nil || unnamed(r.Ref()) == unnamed(ref) {
			return true
		}
		// Another account keeps the name, unless it supplies an address that was given up.
		return r.User != ref.User && (!nameIn(r).Supplied || strings.EqualFold(r.HostName, ref.HostName) && r.Port == ref.Port)
	})
	if !slices.ContainsFunc(records, func(r *keyring.Record) bool { return nameIn(r).Left == 0 }) {
		return nil
	}
	if own, err = takeName(ctx, conn, ring, own, typed); own == nil {
		return err
	}
	for _, former := range records {
		left := nameIn(former).Left
		if left == 0 && nameIn(former).Supplied && !describes(former, conn) {
			warn(fmt.Sprintf("without an inventory, %s now means this host, and no longer %s", typed, former))
		}
		if left == 0 || left == 1 && len(own.Live()) > 0 {
			left++
		}
		if _, err := ring.Update(ctx, former.Ref(), func(r *keyring.Record) error {
			if name := nameIn(r); name != nil {
				name.Left = left
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// takeName returns own, the record of conn's host, once it has the name typed, or nil
// if only flags have sent the name there.
func takeName(ctx context.Context, conn *sshure.Conn, ring *keyring.Keyring, own *keyring.Record, typed string) (*keyring.Record, error) {
	now, supplied, err := holder(ctx, conn.Client(), ring, typed)
	if now == nil {
		return nil, err
	}
	// An inventory overrules an address that only the keyring supplies, if the machine is the same.
	listed := conn.Host().Address != "" && supplied && describes(now, conn)
	switch name := own.Name(typed); {
	case unnamed(own.Ref()) != unnamed(now.Ref()) && !listed:
		return nil, nil
	case name != nil && name.Left == 0:
		return own, nil
	case typed != conn.Host().Name:
		return nil, nil
	}
	note, err := sighting(ctx, ring, own, conn)
	if err != nil {
		return nil, err
	}
	return ring.Update(ctx, conn.Target().Ref, func(r *keyring.Record) error {
		note(r)
		return nil
	})
}

// holder returns the record that typed leads to without flags or an inventory, or nil
// if ssh would not take that name. If supplied, the record alone knows its address.
func holder(ctx context.Context, client *sshure.Client, ring *keyring.Keyring, typed string) (r *keyring.Record, supplied bool, err error) {
	plain, err := plainSSH(client).Resolve(ctx, sshure.Host{Name: typed})
	if err != nil {
		return nil, false, nil //nolint:nilerr // an inventory's label
	}
	if r, err = ring.Get(ctx, plain.Ref); err != nil {
		return nil, false, err
	}
	name := r.Name(typed)
	return r, name != nil && name.Supplied && !strings.EqualFold(plain.Ref.HostName, r.HostName), nil
}

// yield returns name as own, the record of conn's host, may have it short of an
// adoption. Two inventories can give one name to two machines, and the first keeps it.
func yield(ctx context.Context, conn *sshure.Conn, ring *keyring.Keyring, own *keyring.Record, name keyring.Name) (keyring.Name, error) {
	if !name.Supplied {
		return name, nil
	}
	first, supplied, err := holder(ctx, conn.Client(), ring, name.Typed)
	if supplied && unnamed(first.Ref()) != unnamed(own.Ref()) && !describes(first, conn) {
		name.Left = 1
	}
	return name, err
}

// describes reports whether r is a record of conn's machine: its key got in there,
// and not into a copy with another host key.
func describes(r *keyring.Record, conn *sshure.Conn) bool {
	info := conn.Info()
	key, here := r.Key(keyring.PublicKeyOf(acceptedKey(info).Key)), machineOf(info.HostKey)
	return key != nil && cmp.Or(key.HostKey, here) == here
}

// ledTo reports whether name led to r's port without a flag. Machines behind one
// address share a name, and ssh -p tells them apart.
func ledTo(name keyring.Name, r *keyring.Record) bool {
	typed, _ := sshconfig.ParseTarget(name.Typed)
	port := cmp.Or(typed.Port, name.Port)
	return name.Supplied || port == r.Port || slices.ContainsFunc(r.Routes, func(route keyring.Route) bool { return route.Port == port && port != 0 })
}
