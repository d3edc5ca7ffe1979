package keyring

import (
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

// handles returns the index entries that lead to r: one for each name, and one
// for each place that a route takes it. A name that has left may still lead here,
// and counts if left is set.
func (r *Record) handles(left bool) []string {
	var handles []string
	for _, name := range r.Names {
		if name.Left && !left {
			continue
		}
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

func (k *Keyring) index(ctx context.Context, handle, id string) error {
	ids, revision, err := k.follow(ctx, handle)
	if err != nil || slices.Index(ids, id) == 0 {
		return err
	}
	ids = slices.DeleteFunc(ids, func(other string) bool { return other == id })
	data, err := json.Marshal(pointer{id, ids[:min(len(ids), maxEarlier)]})
	if err != nil {
		return err
	}
	err = k.store.Save(ctx, indexDir+"/"+handle, Entry{Data: data, Revision: revision})
	if errors.Is(err, ErrConflict) {
		return nil // another record took the name at the same moment, and has it
	}
	return err
}
