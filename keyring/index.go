package keyring

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
)

// maxEarlier is how many records an index entry keeps besides the latest. A login
// to a host that is not adopted spends a try on each one's key.
const maxEarlier = 2

// A pointer is an entry of the index, which finds records without reading them all.
type pointer struct {
	Record  string   `json:"record"`
	Earlier []string `json:"earlier,omitempty"`
}

// handles returns the index entries that lead to r: one for each name, each place
// that a route takes it, and each machine that has had its keys. The value is
// false for a name that has left, which goes behind the records that have it now.
func (r *Record) handles() map[string]bool {
	handles := map[string]bool{}
	for _, name := range r.Names {
		users := []string{r.User}
		if name.Supplied {
			users = append(users, name.User)
		}
		for _, user := range users {
			handle := nameHandle(name.Typed, user)
			handles[handle] = handles[handle] || name.Left == 0
		}
	}
	for _, route := range r.routes() {
		handles[digest(r.ref().by(route).id())] = true
	}
	for _, key := range r.Keys {
		if key.HostKey != (PublicKey{}) {
			handles[machineHandle(key.HostKey, r.User)] = true
		}
	}
	return handles
}

func machineHandle(hostKey PublicKey, user string) string { return digest(hostKey.wire, user) }

func nameHandle(typed, user string) string {
	target := parseName(typed)
	return digest(strings.ToLower(target.Host), strconv.Itoa(target.Port), user)
}

// follow returns the ids that handle leads to, the latest first. The index is only
// a hint, so a damaged entry counts as none.
func (k *Keyring) follow(ctx context.Context, handle string) (ids []string, revision string, err error) {
	entry, err := k.store.Load(ctx, indexDir+"/"+handle)
	var p pointer
	if json.Unmarshal(entry.Data, &p) == nil {
		ids = slices.DeleteFunc(append([]string{p.Record}, p.Earlier...), func(id string) bool { return id == "" || strings.ContainsAny(id, `/\`) })
	}
	return ids, entry.Revision, err
}

// behind returns the records that handle leads to, the latest first, less the one
// whose id is given. One that no longer has the handle is empty: it keeps its place,
// or a name would go back to the machine that it has left.
func (k *Keyring) behind(ctx context.Context, handle, except string) ([]*Record, error) {
	ids, _, err := k.follow(ctx, handle)
	var records []*Record
	for _, id := range ids {
		if id == except {
			continue
		}
		r, err := k.load(ctx, id)
		if err != nil {
			return nil, err
		}
		r = cmp.Or(r, &Record{})
		if _, leads := r.handles()[handle]; !leads {
			r = &Record{}
		}
		records = append(records, r)
	}
	return records, err
}

// index makes handle lead to id, as the latest or else as the earliest.
// Clones all want the entry of their host key, so it stops trying once enough
// others have come first to have pushed id out again.
func (k *Keyring) index(ctx context.Context, handle, id string, latest bool) error {
	firsts := map[string]bool{}
	for ctx.Err() == nil {
		ids, revision, err := k.follow(ctx, handle)
		if i := slices.Index(ids, id); err != nil || i == 0 || !latest && (i > 0 || len(ids) > maxEarlier) {
			return err
		}
		if len(ids) > 0 {
			firsts[ids[0]] = true
		}
		if len(firsts) > 1+maxEarlier {
			return nil
		}
		if latest {
			ids = slices.Insert(slices.DeleteFunc(ids, func(other string) bool { return other == id }), 0, id)
		} else {
			ids = append(ids, id)
		}
		data, err := json.Marshal(pointer{ids[0], ids[1:min(len(ids), 1+maxEarlier)]})
		if err == nil {
			err = k.store.Save(ctx, indexDir+"/"+handle, Entry{Data: data, Revision: revision})
		}
		if !errors.Is(err, ErrConflict) {
			return err
		}
	}
	return context.Cause(ctx)
}
