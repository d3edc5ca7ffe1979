package access

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/authkeys"
	"github.com/sshure/sshure/internal/bounded"
	"github.com/sshure/sshure/internal/identity"
	"github.com/sshure/sshure/keyring"
)

// holders maps each key to the records that count on it, as a live key or, for
// want of a current one, as their bootstrap.
type holders map[keyring.PublicKey][]*keyring.Record

func findHolders(ctx context.Context, ring *keyring.Keyring) (holders, error) {
	records, err := ring.Recent(ctx)
	h := holders{}
	for _, r := range records {
		for _, key := range r.Live() {
			h[key.Public] = append(h[key.Public], r)
		}
		if b := r.Bootstrap; b != nil && b.State != keyring.Archived && len(r.In(keyring.Current)) == 0 {
			h[b.Public] = append(h[b.Public], r)
		}
	}
	return h, err
}

// others returns the holders of key, less the record of c.
func (c *change) others(h holders, key ssh.PublicKey) []*keyring.Record {
	return slices.DeleteFunc(slices.Clone(h[keyring.PublicKeyOf(key)]), func(r *keyring.Record) bool {
		return r.String() == c.record.String() && r.Via == c.record.Via
	})
}

// protectSharers makes sure that removing the old keys here strands no other
// host that we know of. Hosts can read one key file, as Proxmox nodes and NFS
// homes do, and each adopted host has a key of its own in it. That leaves those
// whose key was copied from or to ours, which get the survivor too, and those
// that have none, which hold up the removal.
func (c *change) protectSharers(ctx context.Context) error {
	h, err := c.holders()
	if err != nil {
		return err
	}
	var stranded string
	heir := c.record.Key(keyring.PublicKeyOf(c.survivor))
	for _, key := range c.old {
		for _, other := range c.others(h, key) {
			if other.Key(keyring.PublicKeyOf(key)) == nil {
				stranded = other.Ref().Name
			} else if heir != nil {
				if err := c.bequeath(ctx, other.Ref(), *heir); err != nil {
					return err
				}
			}
		}
	}
	b := c.record.Bootstrap
	ours := c.login.Kind != identity.Managed && c.removes(c.login.Key) || b != nil && c.removes(b.Public.SSH())
	for _, other := range c.failed {
		adopted := other.record != nil && len(other.record.In(keyring.Current)) > 0
		if c.removes(other.login.Key) || ours && !adopted {
			stranded = other.host.Name
		}
	}
	for _, f := range c.files.of(c.files.self) {
		if stranded == "" || slices.Equal(f.content.Remove(c.old...), f.content) {
			continue
		}
		if shared, err := c.mayBeShared(ctx, h, f); err != nil {
			return err
		} else if shared {
			return fmt.Errorf("the old key stays in %s: %s may share that file, and has no other proven key; adopt it first, or leave it out and run sshure state forget on it", f.real, stranded)
		}
	}
	return nil
}

// bequeath offers key wherever a key that we remove is offered.
func (c *change) bequeath(ctx context.Context, ref keyring.Ref, key keyring.Key) error {
	key.State = keyring.Imported
	_, err := c.ring.Update(ctx, ref, func(r *keyring.Record) error {
		for _, old := range r.In(keyring.Imported) {
			if c.removes(old.Public.SSH()) {
				r.Key(old.Public).State = keyring.Archived
			}
		}
		r.AddKey(key)
		return nil
	})
	return err
}

// networkSource matches df's line for NFS, CIFS, Ceph, FUSE and the like.
var networkSource = regexp.MustCompile(`\n(//|/dev/fuse|[^ ]*:)`)

// mayBeShared errs on the side of yes. It goes by where f is, and by whether
// another host's managed key has turned up in it.
func (c *change) mayBeShared(ctx context.Context, h holders, f *keyFile) (bool, error) {
	foreign := func(e authkeys.Entry) bool { return !c.removes(e.Key) && len(c.others(h, e.Key)) > 0 }
	if f.real != f.path || !f.inHome() || slices.ContainsFunc(f.content.Entries(), foreign) {
		return true, nil
	}
	out, err := bounded.Output(c.files.conn.Shell(ctx, `df -P -- "$1" 2>/dev/null || :`, f.real), bounded.Short)
	return networkSource.Match(out), err
}
