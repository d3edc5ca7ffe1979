package keyring

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/sshconfig"
)

// Access is what a keyring adds to a login. Both lists have the likeliest
// first.
type Access struct {
	Keys   []Candidate
	Routes []Route // to try before the route that is configured
}

// A Candidate is a key to offer.
type Candidate struct {
	Signer   ssh.Signer // nil if Err is set
	Err      error      // why the private half cannot be used
	Source   string     // its path or URL
	Archived bool
}

// Lookup returns the keys and routes for ref. Besides the record of the host
// that ref resolves to, it consults those last used under ref's name, so that
// editing ssh_config never hides a key. Its cost does not grow with the number
// of records.
func (k *Keyring) Lookup(ctx context.Context, ref Ref) (Access, error) {
	own, namesake, err := k.find(ctx, ref)
	if err != nil {
		return Access{}, err
	}
	var access Access
	access.Routes, _ = own.routesFor(ref)
	seen := map[PublicKey]bool{}
	for _, key := range slices.Concat(own.Live(), namesake.Live(), own.In(Archived), namesake.In(Archived)) {
		if !seen[key.Public] {
			seen[key.Public] = true
			signer, err := key.Signer()
			access.Keys = append(access.Keys, Candidate{signer, err, key.source, key.State == Archived})
		}
	}
	return access, nil
}

// Namesake returns the record that ref's name stood for before ssh_config
// changed. If there is none, it is empty. If there were several, it is the latest
// with keys, given the live keys of the others in place of its bootstrap.
func (k *Keyring) Namesake(ctx context.Context, ref Ref) (*Record, error) {
	_, namesake, err := k.find(ctx, ref)
	return namesake, err
}

// find returns ref's own record and another that goes by its name. Either may
// be empty.
func (k *Keyring) find(ctx context.Context, ref Ref) (own, namesake *Record, err error) {
	if own, err = k.load(ctx, ref.id()); err != nil {
		return nil, nil, err
	}
	handles := []string{nameHandle(ref.Name, ref.User)}
	if own == nil {
		handles = append(handles, digest(ref.id()))
	} else if len(own.Live()) > 0 && slices.Contains(own.handles(false), handles[0]) {
		handles = nil // it was adopted under this very name, which saves a remote store a round trip
	}
	namesake = &Record{}
	for _, handle := range handles {
		ids, _, err := k.follow(ctx, handle)
		if err != nil {
			return nil, nil, err
		}
		for i, id := range ids {
			if id == ref.id() {
				continue
			}
			r, err := k.load(ctx, id)
			if err != nil {
				return nil, nil, err
			}
			if r == nil || !slices.Contains(r.handles(true), handle) {
				continue
			}
			switch _, same := r.routesFor(ref); {
			case same && own == nil && i == 0:
				own = r
			case len(namesake.Keys) == 0:
				namesake = r
			case len(r.Live()) > 0:
				namesake.Keys, namesake.Bootstrap = append(r.Live(), namesake.Keys...), nil
			}
		}
	}
	return cmp.Or(own, &Record{User: ref.User, HostName: ref.HostName, Port: ref.Port, Via: ref.Via}), namesake, nil
}

// routes returns the saved routes, then that of an unfinished guard.
func (r *Record) routes() []Route {
	if r.Guard == nil || r.Guard.Route == (Route{}) {
		return r.Routes
	}
	return append(slices.Clone(r.Routes), r.Guard.Route)
}

// routesFor reports whether ref means r's host, and which routes lead there.
func (r *Record) routesFor(ref Ref) (routes []Route, same bool) {
	if ref.id() == r.ref().id() {
		return r.routes(), true
	}
	for i, route := range r.routes() {
		if ref.id() == r.ref().by(route).id() { // the config has caught up with this route
			return slices.Concat(r.routes()[:i], r.routes()[max(i+1, len(r.Routes)):]), true
		}
	}
	for _, name := range r.Names {
		host := hostPart(name.Typed)
		if !name.Supplied || !strings.EqualFold(host, ref.HostName) || (ref.User != name.User && ref.User != r.User) {
			continue
		}
		base := name.supply(r)
		if ref.Port != name.Port {
			base.Port = 0
		}
		for _, route := range r.routes() {
			routes = append(routes, route.over(base))
		}
		return append(routes, base), true
	}
	return nil, false
}

func (ref Ref) by(route Route) Ref {
	ref.User, ref.HostName, ref.Port = cmp.Or(route.User, ref.User), cmp.Or(route.HostName, ref.HostName), cmp.Or(route.Port, ref.Port)
	return ref
}

func (route Route) over(base Route) Route {
	return Route{
		HostName:     cmp.Or(route.HostName, base.HostName),
		User:         cmp.Or(route.User, base.User),
		HostKeyAlias: cmp.Or(route.HostKeyAlias, base.HostKeyAlias),
		Port:         cmp.Or(route.Port, base.Port),
		ProxyJump:    cmp.Or(route.ProxyJump, base.ProxyJump),
	}
}

// supply returns what the user's config does not say about name.
func (name Name) supply(r *Record) Route {
	if !name.Supplied {
		return Route{}
	}
	route := Route{HostName: r.HostName, ProxyJump: name.ProxyJump, HostKeyAlias: name.HostKeyAlias}
	if name.User != r.User {
		route.User = r.User
	}
	if name.Port != r.Port {
		route.Port = r.Port
	}
	return route
}

func hostPart(typed string) string { return parseName(typed).Host }

// parseName takes an inventory's label, which need not be a HOST, as it is.
func parseName(typed string) sshconfig.Target {
	target, err := sshconfig.ParseTarget(typed)
	if err != nil {
		return sshconfig.Target{Host: typed}
	}
	return target
}
