package access

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/authkeys"
	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/internal/sshd"
	"github.com/sshure/sshure/keyring"
)

// A removal is one old key in one account.
type removal struct {
	Removal
	key     ssh.PublicKey
	account sshd.Account
	err     error // why it may still log in
}

// An undo is what one file held before and after step 5.
type undo struct {
	file          *keyFile
	before, after authkeys.File
}

// retire is steps 5 to 7. It starts only when the survivor is proven and stored.
func (c *change) retire(ctx context.Context) error {
	if c.DryRun {
		return c.conclude(ctx, c.removals())
	}
	if err := errors.Join(c.renew(ctx), c.reconnect(ctx)); err != nil {
		return err
	}
	if err := c.protectSharers(ctx); err != nil {
		return err
	}

	// Step 5: remove the old keys from every file.
	removals := c.removals()
	undos, err := c.remove(ctx, removals)
	if err != nil {
		return err
	}

	// Step 6: prove the survivor again, and ask about the old keys on the way.
	conn, err := c.prove(ctx, c.survivor, c.old...)
	if err != nil {
		return c.restore(ctx, undos, err)
	}
	probed := conn.Info().Attempts
	_ = conn.Close()

	// Step 7: see the old keys refused.
	for _, r := range removals {
		if r.Refused = r.account.Name == c.files.self.Name && outcome(probed, r.key) == sshure.Refused; !r.Refused {
			c.check(ctx, r)
		}
	}
	if err := c.checkAuthority(ctx, removals); err != nil {
		return err
	}
	return c.conclude(ctx, removals)
}

// checkAuthority finds revoked keys that sshd trusts as a CA. It refuses such a
// key itself, and goes on taking what the key has signed.
func (c *change) checkAuthority(ctx context.Context, removals []*removal) error {
	trusted := &keyFile{path: c.files.server.Settings(c.files.self).Get("TrustedUserCAKeys")}
	if c.verb != revoke || trusted.path == "" {
		return nil
	}
	err := c.files.read(ctx, trusted)
	for _, r := range removals {
		if len(trusted.content.Find(r.key)) > 0 {
			r.Refused, r.KeptBy = false, trusted.path
			r.err = errors.New("it is a CA in " + trusted.path + " (TrustedUserCAKeys); edit that file under sshure guard")
		}
	}
	return err
}

// reconnect replaces a kept login that was closed or has died meanwhile.
func (c *change) reconnect(ctx context.Context) error {
	if conn := c.files.conn; conn != nil {
		select {
		case <-conn.Done():
			c.hangUp()
		default:
			return nil
		}
	}
	conn, err := c.prove(ctx, c.survivor)
	if err != nil {
		return c.unfinished(despite(err, "logging in again failed", "no key was removed"))
	}
	c.files.conn = conn
	return c.files.read(ctx, c.files.all...)
}

// removals lists each old key for our own account, and for any other that has
// it on file or could get it from a command.
func (c *change) removals() []*removal {
	var removals []*removal
	for _, account := range c.files.server.Accounts {
		files := c.files.of(account)
		hidden := c.files.server.Settings(account).Get("AuthorizedKeysCommand") != "" && hasShell(account) ||
			slices.ContainsFunc(files, (*keyFile).hidden)
		for _, key := range c.old {
			r := &removal{Removal: Removal{Key: ssh.FingerprintSHA256(key), User: account.Name, Files: []string{}}, key: key, account: account}
			for _, f := range files {
				if len(f.content.Find(key)) > 0 {
					r.Files = append(r.Files, f.path)
				}
				// sshd reads as the account, which may see what root cannot, as on NFS. Its
				// refusal settles nothing, since the line may be for other addresses.
				if f.state == tooLarge || f.hidden() && c.Sudo {
					r.KeptBy, r.err = f.path, fmt.Errorf("it may be in %s, which is %s", f.path, f.state)
				}
			}
			if len(r.Files) > 0 || hidden || account.Name == c.files.self.Name {
				removals = append(removals, r)
			}
		}
	}
	return removals
}

func hasShell(a sshd.Account) bool {
	return !strings.HasSuffix(a.Shell, "/nologin") && !strings.HasSuffix(a.Shell, "/false") && !strings.HasSuffix(a.Shell, "/sync")
}

// remove edits every file that has an old key. One that cannot be written does
// not keep the keys in the others; its removals carry the error.
func (c *change) remove(ctx context.Context, removals []*removal) ([]undo, error) {
	var undos []undo
	for _, f := range c.files.all {
		before, relied := f.content, len(f.lines(c.survivor)) > 0
		err := c.files.edit(ctx, f, &c.queue, func(content authkeys.File) (authkeys.File, error) {
			if before = content; relied && len(f.lines(c.survivor)) == 0 {
				return nil, fmt.Errorf("%w: something took the key that was to stay out of %s, so the others are left", ErrBusy, f.path)
			}
			return content.Remove(c.old...), c.renew(ctx)
		})
		switch {
		case err == nil && !slices.Equal(before, f.content):
			undos = append(undos, undo{f, before, f.content})
		case err == nil:
		case errors.Is(err, ErrBusy), errors.Is(err, sshure.ErrUnknown), ctx.Err() != nil:
			return nil, err
		default:
			for _, r := range removals {
				if r.account.Name == f.account.Name && slices.Contains(r.Files, f.path) {
					r.Files = slices.DeleteFunc(r.Files, func(path string) bool { return path == f.path })
					r.KeptBy, r.err = f.path, err
				}
			}
		}
	}
	return undos, nil
}

// restore puts our own account's lines back after the second proof failed. If
// another editor has been at a file since, its edit stays.
func (c *change) restore(ctx context.Context, undos []undo, failure error) error {
	const what = "the key that was to stay no longer logs in"
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	for _, u := range undos {
		if u.file.account.Name != c.files.self.Name {
			continue
		}
		err := c.files.edit(ctx, u.file, &c.queue, func(content authkeys.File) (authkeys.File, error) {
			if slices.Equal(content, u.after) {
				return u.before, nil
			}
			for _, key := range c.old {
				for _, line := range u.before.Find(key) {
					content = content.Add(line)
				}
			}
			return content, nil
		})
		if err != nil {
			return fmt.Errorf("the second proof failed (%v), and the old lines could not be put back: %w", failure, err)
		}
	}
	return despite(failure, what, "the old lines are back in place")
}

// check asks the server about one key, at the price of a failed login.
func (c *change) check(ctx context.Context, r *removal) {
	host := c.host
	host.HostKey, host.OnlyKey = c.hostKey, r.key
	if r.account.Name != c.files.self.Name {
		host.As = r.account.Name
	}
	conn, err := c.client.LoginHost(ctx, host)
	verdict := outcome(attemptsOf(err), r.key)
	if err == nil {
		verdict = sshure.Accepted
		_ = conn.Close()
	}
	switch {
	case verdict == sshure.Refused:
		r.Refused = true
	case r.err != nil:
	case verdict == sshure.Accepted:
		r.KeptBy = c.keeper(r)
		r.err = errors.New("the server still takes it, through " + r.KeptBy)
	case verdict == sshure.NotAllowed:
		c.warn("%s is in no key file of %s, but could not be put to the server, since its algorithm is not allowed", r.Key, r.User)
	default:
		r.err = fmt.Errorf("%w: it is in no key file, but the server could not be asked: %v", sshure.ErrUnknown, err)
	}
}

// keeper names what lets in a key that no file of ours lists.
func (c *change) keeper(r *removal) string {
	settings := c.files.server.Settings(r.account)
	certificate := pubkey.IsCertificate(r.key)
	switch {
	case certificate:
		return "the CA that signed it; list it in sshd's RevokedKeys"
	case settings.Get("AuthorizedKeysCommand") != "":
		return fmt.Sprintf("AuthorizedKeysCommand %s (%s)", settings.Get("AuthorizedKeysCommand"), settings.Origin("AuthorizedKeysCommand"))
	case !c.Sudo:
		return "a key file that only root can see; try --sudo"
	default:
		return "a source of keys that sshd's configuration does not show"
	}
}

// conclude records which keys are gone, and reports the rest.
func (c *change) conclude(ctx context.Context, removals []*removal) error {
	errs := []error{c.doubt}
	for _, r := range removals {
		c.foresee(r)
		if r.err != nil {
			errs = append(errs, fmt.Errorf("%s is %w for %s: %w", r.Key, ErrNotRevoked, r.User, r.err))
		}
		c.report.Removed = append(c.report.Removed, r.Removal)
	}
	for _, account := range c.files.server.Accounts {
		for _, where := range c.files.authorities(account) {
			if c.verb == revoke {
				c.warn("a certificate for a revoked key would still log in, through the CA in %s; list the key in sshd's RevokedKeys", where)
			}
		}
	}
	if !c.claimed {
		return errors.Join(errs...)
	}
	return errors.Join(append(errs, c.update(ctx, func(record *keyring.Record) {
		for _, r := range removals {
			if r.account.Name == c.files.self.Name && r.err == nil {
				setState(record, r.key, keyring.Archived)
			}
		}
		record.Release(c.claim)
	}))...)
}

// foresee notes what may let a key in although the server refuses it now.
func (c *change) foresee(r *removal) {
	for _, f := range c.files.of(r.account) {
		if !slices.Contains(r.Files, f.path) || r.err != nil {
			continue
		}
		reason := c.files.regenerated(f)
		switch {
		case c.DryRun && f.checkWritable() != nil:
			r.KeptBy, r.err = f.path, f.checkWritable()
		case reason != "" && c.verb == revoke:
			r.KeptBy, r.err = reason, errors.New(reason+", and will bring it back")
		case reason != "":
			r.KeptBy = reason
			c.warn("%s, and may bring %s back", reason, r.Key)
		}
	}
}
