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
	own, namesakes, err := k.find(ctx, ref)
	if err != nil {
		return Access{}, err
	}
	access := Access{Keys: candidates(append([]*Record{own}, namesakes...))}
	access.Routes, _ = own.routesFor(ref)
	if own.revision == "" && len(namesakes) > 0 {
		access.Routes = namesakes[0].routesAfterEdit(ref)
	}
	return access, nil
}

// KeysAt returns user's keys for the machine that has hostKey, whatever its name
// and address have become. Clones share a host key but, unlike the records of a machine
// that has moved, no managed key. The archived keys of several clones are left out:
// they would stand between each new clone and its password.
func (k *Keyring) KeysAt(ctx context.Context, user string, hostKey PublicKey) ([]Candidate, error) {
	records, err := k.behind(ctx, machineHandle(hostKey, user), "")
	held := 0
	for _, r := range records {
		r.Keys = slices.DeleteFunc(r.Keys, func(key Key) bool { return cmp.Or(key.HostKey, hostKey) != hostKey })
		held += len(r.Keys)
	}
	keys := candidates(records)
	if clones := len(records) > maxEarlier && len(keys) == held; clones {
		keys = slices.DeleteFunc(keys, func(key Candidate) bool { return key.Archived })
	}
	return keys, err
}

// candidates returns each key of records once, the archived ones last.
func candidates(records []*Record) []Candidate {
	var live, archived []Key
	for _, r := range records {
		live, archived = append(live, r.Live()...), append(archived, r.In(Archived)...)
	}
	var list []Candidate
	seen := map[PublicKey]bool{}
	for _, key := range slices.Concat(live, archived) {
		if !seen[key.Public] {
			seen[key.Public] = true
			signer, err := key.Signer()
			list = append(list, Candidate{signer, err, key.source, key.State == Archived})
		}
	}
	return list
}

// find returns ref's own record, which may be empty, and the others that have
// gone by its name, the latest first.
func (k *Keyring) find(ctx context.Context, ref Ref) (own *Record, namesakes []*Record, err error) {
	if own, err = k.load(ctx, ref.id()); err != nil {
		return nil, nil, err
	}
	handles := []string{nameHandle(ref.Name, ref.User)}
	if own == nil {
		handles = append(handles, digest(ref.id()))
	} else if len(own.Live()) > 0 && own.handles()[handles[0]] {
		handles = nil // it was adopted under this very name, which saves a remote store a round trip
	}
	for _, handle := range handles {
		records, err := k.behind(ctx, handle, ref.id())
		if err != nil {
			return nil, nil, err
		}
		for i, r := range records {
			if _, same := r.routesFor(ref); same && own == nil && i == 0 {
				own = r
			} else {
				namesakes = append(namesakes, r)
			}
		}
	}
	return cmp.Or(own, &Record{User: ref.User, HostName: ref.HostName, Port: ref.Port, Via: ref.Via}), namesakes, nil
}

// routesAfterEdit returns r's routes that still make sense now that its name
// resolves to ref, with another address or other jump hosts. Each keeps r's host
// key, and none leads back to an address that the edit has given up.
func (r *Record) routesAfterEdit(ref Ref) []Route {
	if ref.User != r.User || ref.Port != r.Port {
		return nil
	}
	if strings.EqualFold(ref.HostName, r.HostName) {
		return r.routes()
	}
	routes := slices.DeleteFunc(slices.Clone(r.routes()), func(route Route) bool { return route.HostName != "" || route.Port == 0 })
	if len(routes) == 0 {
		return nil
	}
	return append([]Route{{}}, routes...) // it may well be another machine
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
