package keyring

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// Import copies the records of another keyring into k and returns them. No key
// of either is lost. Where both know a host, the record with the newest key says
// which is current, and a key that only the other has becomes [Imported].
// Claims are not copied.
func (k *Keyring) Import(ctx context.Context, from *Keyring) ([]*Record, error) {
	records, err := from.Records(ctx)
	if err != nil {
		return nil, err
	}
	for _, r := range records {
		for _, key := range r.Live() {
			if _, err := key.Signer(); err != nil {
				return nil, &FormatError{File: from.String(), Reason: "a copy would lack a key of " + r.String() + ": " + err.Error()}
			}
		}
	}
	if _, err := k.Records(ctx); err != nil { // damage stops the work before it starts
		return nil, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for _, theirs := range records {
		group.Go(func() error {
			_, err := k.Update(ctx, theirs.ref(), func(ours *Record) error {
				if ours.Claim.Held() {
					return &BusyError{*ours.Claim}
				}
				ours.merge(theirs)
				return nil
			})
			return err
		})
	}
	return records, group.Wait()
}

func (r *Record) merge(theirs *Record) {
	newer, older := *r, *theirs
	if cmp.Or(theirs.lastKey().Compare(r.lastKey()), theirs.Updated.Compare(r.Updated)) > 0 {
		newer, older = older, newer
	}
	r.Keys, r.Names = slices.Clone(newer.Keys), slices.Clone(older.Names)
	r.Bootstrap, r.Rescue, r.Routes, r.Guard = newer.Bootstrap, newer.Rescue, newer.Routes, newer.Guard
	r.TwoKeys = newer.TwoKeys
	for _, name := range newer.Names {
		r.AddName(name)
	}
	for _, key := range older.Keys {
		if key.State != Archived {
			key.State = Imported
		}
		r.AddKey(key)
		known := r.Key(key.Public)
		if known.private = cmp.Or(known.private, key.private); len(newer.Live()) == 0 {
			known.State = key.State // a backup undoes Forget
		}
	}
	slices.SortStableFunc(r.Keys, func(a, b Key) int { return a.Created.Compare(b.Created) })
}

// lastKey returns when the newest managed key was made.
func (r *Record) lastKey() (last time.Time) {
	for _, key := range r.Keys {
		if key.State != Imported && key.Created.After(last) {
			last = key.Created
		}
	}
	return last
}
