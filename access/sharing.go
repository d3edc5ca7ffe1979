package access

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/keyring"
)

// protectSharers makes sure that removing the old keys here strands no other
// host that we know of. Hosts can read one key file, as Proxmox nodes and NFS
// homes do, and each adopted host has a key of its own in it. That leaves those
// that have none, and those whose key was copied from or to ours.
func (c *change) protectSharers(ctx context.Context) error {
	records, err := c.records()
	if err != nil {
		return err
	}
	var stranded []string
	for _, other := range records {
		if other.String() == c.record.String() && other.Via == c.record.Via {
			continue
		}
		live := other.Live()
		switch heir := c.record.Key(keyring.PublicKeyOf(c.survivor)); {
		case !slices.ContainsFunc(live, func(k keyring.Key) bool { return c.removes(k.Public.SSH()) }):
			if b := other.Bootstrap; b != nil && len(other.In(keyring.Current)) == 0 && c.removes(b.Public.SSH()) && c.verb != revoke {
				stranded = append(stranded, other.Ref().Name)
			}
		case heir != nil:
			if err := c.bequeath(ctx, other.Ref(), *heir); err != nil {
				return err
			}
		}
	}
	// A listed host that failed may depend on any key that is not a managed one.
	if slices.ContainsFunc(c.old, func(key ssh.PublicKey) bool {
		return c.record.Key(keyring.PublicKeyOf(key)) == nil && c.mayOpenOthers(key)
	}) {
		for _, other := range c.changes {
			if !other.secured && (other.record == nil || len(other.record.In(keyring.Current)) == 0) {
				stranded = append(stranded, other.host.Name)
			}
		}
	}
	if len(stranded) == 0 {
		return nil
	}
	for _, f := range c.files.of(c.files.self) {
		if slices.Equal(f.content.Remove(c.old...), f.content) {
			continue
		}
		if shared, err := c.mayBeShared(ctx, f); err != nil {
			return err
		} else if shared {
			return fmt.Errorf("the old key stays in %s: %s may share that file and has no managed key yet; adopt it (or run sshure state forget on it), then run this again", f.real, stranded[0])
		}
	}
	return nil
}

// mayOpenOthers reports whether key is one that we log in with.
func (c *change) mayOpenOthers(key ssh.PublicKey) bool {
	b := c.record.Bootstrap
	return same(key, c.login.Key) || b != nil && same(key, b.Public.SSH())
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
func (c *change) mayBeShared(ctx context.Context, f *keyFile) (bool, error) {
	if f.real != f.path || !f.inHome() {
		return true, nil
	}
	records, err := c.records()
	if err != nil {
		return false, err
	}
	for _, entry := range f.content.Entries() {
		key := keyring.PublicKeyOf(entry.Key)
		if c.record.Key(key) == nil && slices.ContainsFunc(records, func(r *keyring.Record) bool { return r.Key(key) != nil }) {
			return true, nil
		}
	}
	out, err := c.files.conn.Shell(ctx, `df -P -- "$1" 2>/dev/null || :`, f.real).Output()
	return networkSource.Match(out), err
}
