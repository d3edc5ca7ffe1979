package keyring

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
)

// Import copies the records of another keyring into k and returns them. No key
// of either is lost. Where both know a host, the record that changed last says
// which key is current, and a key that only the other has becomes [Imported].
// Claims are not copied.
func (k *Keyring) Import(ctx context.Context, from *Keyring) ([]*Record, error) {
	records, err := from.Records(ctx)
	if err != nil {
		return nil, err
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
	if theirs.Updated.After(r.Updated) {
		newer, older = older, newer
	}
	r.Keys, r.Names = slices.Clone(newer.Keys), slices.Clone(older.Names)
	r.Bootstrap, r.Rescue, r.Routes, r.Guard = newer.Bootstrap, newer.Rescue, newer.Routes, newer.Guard
	for _, name := range newer.Names {
		r.AddName(name)
	}
	for _, key := range older.Keys {
		if known := r.Key(key.Public); known != nil && known.private == nil {
			known.private = key.private
		}
		if key.State != Archived {
			key.State = Imported
		}
		r.AddKey(key)
	}
	slices.SortStableFunc(r.Keys, func(a, b Key) int { return a.Created.Compare(b.Created) })
}
