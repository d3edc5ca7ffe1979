package access

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/authkeys"
	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/keyring"
)

// secure makes sure of a way in that will stay. It only ever adds to the host,
// so a death at any point leaves the old way in working.
func (c *change) secure(ctx context.Context) error {
	c.report.DryRun = c.DryRun
	if err := c.open(ctx); err != nil {
		return err
	}
	secure := c.handOver
	if c.verb == revoke {
		secure = c.findSurvivor
	}
	if err := secure(ctx); err != nil {
		return err
	}
	if !c.DryRun {
		c.warnings = append(c.warnings, follow(ctx, c.files.conn, c.aliases[1:]...)...)
	}
	if len(c.old) == 0 || c.kept.Add(1) > maxKept {
		c.hangUp()
	}
	return nil
}

// open is step 0: log in, keep that connection, and read the key files.
func (c *change) open(ctx context.Context) (err error) {
	if c.record, err = c.ring.Get(ctx, c.ref); err != nil {
		return err
	}
	if c.record.Claim.Held() {
		return busy(c.record.Claim)
	}
	c.read = essence(c.record)
	conn, err := c.client.LoginHost(ctx, c.host)
	if err != nil {
		return err
	}
	info := conn.Info()
	c.hostKey, c.login = info.HostKey, acceptedKey(info)
	c.warnings = slices.Clone(info.Warnings)
	if info.Suspect {
		err = errors.New("the host's key has changed, so its keys are left alone; check it, then run sshure trust --replace")
	} else if c.inherit, err = inheritance(ctx, c.ring, c.record, conn); err == nil {
		c.inherit(c.record)
		c.files, err = survey(ctx, conn, c.Sudo, c.verb == revoke)
	}
	if err != nil {
		c.files = nil
		_ = conn.Close()
	}
	return err
}

// handOver is steps 1 to 4 for a managed key.
func (c *change) handOver(ctx context.Context) error {
	p, err := c.plan(ctx)
	if err != nil {
		return err
	}
	if c.DryRun {
		return c.preview(p)
	}
	for {
		err := c.tryKey(ctx, p)
		if !errors.Is(err, errKeyType) {
			return err
		}
		p.generators = p.generators[1:]
		if c.key, err = p.generators[0](); err != nil {
			return err
		}
	}
}

// errKeyType means that a key of the next type may fare better.
var errKeyType = errors.New("the server may not take this type of key")

func (c *change) tryKey(ctx context.Context, p *plan) error {
	public := c.key.Public.SSH()

	// Step 1: store the key before any host has it.
	if err := c.update(ctx, p.note(c.key)); err != nil {
		return err
	}

	// Step 2: add it to the host.
	target, before := p.target, p.target.content
	err := c.files.edit(ctx, target, &c.queue, func(content authkeys.File) (authkeys.File, error) {
		before = content
		return p.add(content, public), c.renew(ctx)
	})
	if err != nil {
		return err
	}
	c.report.PrivateKey = c.record.Key(c.key.Public).Source()
	c.report.Key = c.key.Public.Fingerprint()
	c.noteAdded(target.path, before, target.content)

	// Step 3: prove it, unless the login of step 0 has done just that.
	if c.report.Installed != "" || len(c.Rescue) > 0 || !pubkey.Same(c.login.Key, public) {
		var rescue []ssh.PublicKey
		for _, entry := range c.Rescue {
			if len(entry.Options) == 0 { // its own may well shut this machine out
				rescue = append(rescue, entry.Key)
			}
		}
		conn, err := c.prove(ctx, public, rescue...)
		if err != nil {
			return c.withdraw(ctx, p, before, err)
		}
		_ = conn.Close()
		for _, key := range rescue {
			if outcome(conn.Info().Attempts, key) == sshure.Refused {
				return fmt.Errorf("the server refuses the rescue key %s, so no key was removed", ssh.FingerprintSHA256(key))
			}
		}
	}
	c.survivor = public

	// Step 4: record it as current.
	return c.update(ctx, func(r *keyring.Record) {
		for _, old := range c.old {
			setState(r, old, keyring.Retiring)
		}
		r.Key(c.key.Public).State = keyring.Current
		for _, name := range p.names {
			r.AddName(name)
		}
		for _, entry := range c.Rescue {
			if rescue := keyring.PublicKeyOf(entry.Key); !slices.Contains(r.Rescue, rescue) {
				r.Rescue = append(r.Rescue, rescue)
			}
		}
		if len(c.old) == 0 {
			r.Release(c.claim)
		}
	})
}

func (c *change) noteAdded(path string, before, after authkeys.File) {
	if slices.Equal(before, after) {
		return
	}
	c.report.Installed = path
	for _, entry := range c.Rescue {
		if len(before.Find(entry.Key)) < len(after.Find(entry.Key)) {
			c.report.Rescue = append(c.report.Rescue, ssh.FingerprintSHA256(entry.Key))
		}
	}
}

// withdraw takes a key that failed its proof off the host again. before is the
// target's content without our edit.
func (c *change) withdraw(ctx context.Context, p *plan, before authkeys.File, failure error) error {
	const what = "the new key does not log in"
	public, written := c.key.Public.SSH(), p.target.content
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if c.record.Key(c.key.Public).State != keyring.Pending || pubkey.Same(c.login.Key, public) {
		return despite(failure, "the managed key does not log in", "nothing was removed")
	}
	// Once the key is no longer pending, no other controller comes to rely on it.
	err := c.update(ctx, func(r *keyring.Record) { setState(r, public, keyring.Retiring) })
	if err == nil {
		err = c.files.edit(ctx, p.target, &c.queue, func(content authkeys.File) (authkeys.File, error) {
			if slices.Equal(content, written) {
				content = before
			}
			return content.Remove(public), nil
		})
	}
	if err == nil {
		err = c.update(ctx, func(r *keyring.Record) { setState(r, public, keyring.Archived) })
	}
	if err != nil {
		return fmt.Errorf("%s, and its line may still be in %s: %w", what, p.target.path, err)
	}
	c.report = Report{}
	verdict := outcome(attemptsOf(failure), public)
	unsure := !c.files.server.OpenSSH || len(c.files.server.Unreadable) > 0
	if len(p.generators) > 1 && (verdict == sshure.NotAllowed || verdict == sshure.Refused && unsure) {
		return errKeyType
	}
	if reason := c.obstacle(); reason != "" {
		return despite(failure, what, reason+"; "+p.target.path+" is as it was")
	}
	return despite(failure, what, p.target.path+" is as it was")
}

// obstacle names a setting that may have made the server refuse a new key.
func (c *change) obstacle() string {
	server := c.files.server
	settings := server.Settings(c.files.self)
	switch {
	case len(server.Unreadable) > 0:
		return server.Unreadable[0] + " cannot be read, so sshd may use another key file (--sudo finds out)"
	case settings.Get("PubkeyAuthentication") == "no":
		return settings.Origin("PubkeyAuthentication") + " turns keys off"
	case server.OpenSSH && settings.Get("StrictModes") == "yes" && len(c.files.lines(c.login.Key)) == 0:
		return "sshd ignores a key file if others can write to it or to a folder above it"
	}
	return ""
}

// setState moves key, if it is a managed one or the bootstrap credential.
func setState(r *keyring.Record, key ssh.PublicKey, state keyring.KeyState) {
	public := keyring.PublicKeyOf(key)
	if managed := r.Key(public); managed != nil {
		managed.State = state
	}
	if r.Bootstrap != nil && r.Bootstrap.Public == public {
		r.Bootstrap.State = state
	}
}
