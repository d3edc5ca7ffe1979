package keyring

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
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
// that ref resolves to, it consults the one last used under ref's name, so that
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
// changed. If there is none, it is empty.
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
	} else if len(own.Live()) > 0 && slices.Contains(own.handles(), handles[0]) {
		handles = nil // it was adopted under this very name, which saves a remote store a round trip
	}
	namesake = &Record{}
	for _, handle := range handles {
		id, _, err := k.follow(ctx, handle)
		if err != nil {
			return nil, nil, err
		}
		if id == "" || id == ref.id() {
			continue
		}
		r, err := k.load(ctx, id)
		if err != nil {
			return nil, nil, err
		}
		if r == nil || !slices.Contains(r.handles(), handle) {
			continue
		}
		if _, same := r.routesFor(ref); same && own == nil {
			own = r
		} else {
			namesake = r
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

// handles returns the index entries that lead to r: one for each name, and one
// for each place that a route takes it.
func (r *Record) handles() []string {
	var handles []string
	for _, name := range r.Names {
		handles = append(handles, nameHandle(name.Typed, r.User))
		if name.Supplied && name.User != r.User {
			handles = append(handles, nameHandle(name.Typed, name.User))
		}
	}
	for _, route := range r.routes() {
		handles = append(handles, digest(r.ref().by(route).id()))
	}
	return handles
}

func nameHandle(typed, user string) string {
	target := parseName(typed)
	return digest(strings.ToLower(target.Host), strconv.Itoa(target.Port), user)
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

type pointer struct {
	Record string `json:"record"`
}

// follow returns the id that handle leads to, or "". The index is only a hint,
// so a damaged entry counts as none.
func (k *Keyring) follow(ctx context.Context, handle string) (id, revision string, err error) {
	entry, err := k.store.Load(ctx, indexDir+"/"+handle)
	var p pointer
	if json.Unmarshal(entry.Data, &p) == nil && !strings.ContainsAny(p.Record, `/\`) {
		id = p.Record
	}
	return id, entry.Revision, err
}

func (k *Keyring) index(ctx context.Context, handle, id string) error {
	old, revision, err := k.follow(ctx, handle)
	if err != nil || old == id {
		return err
	}
	data, err := json.Marshal(pointer{id})
	if err != nil {
		return err
	}
	err = k.store.Save(ctx, indexDir+"/"+handle, Entry{Data: data, Revision: revision})
	if errors.Is(err, ErrConflict) {
		return nil // another record took the name at the same moment, and the last one has it
	}
	return err
}
