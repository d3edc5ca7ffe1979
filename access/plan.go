package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/authkeys"
	"github.com/sshure/sshure/internal/identity"
	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/keyring"
	"github.com/sshure/sshure/sshconfig"
)

// A plan is what a handover will write, decided before it changes anything.
type plan struct {
	*change
	names      []keyring.Name
	firstNames []keyring.Name     // the same until the key is proven, when none is taken from another machine
	bootstrap  *keyring.Bootstrap // as the record is to have it
	generators []func() (keyring.Key, error)
	target     *keyFile
	options    []authkeys.Options // one line is written for each
	present    bool               // the host has the key's lines already
}

func (c *change) plan(ctx context.Context) (*plan, error) {
	p := &plan{change: c}
	if err := p.describeNames(ctx); err != nil {
		return nil, err
	}
	if c.verb == rotate && len(c.record.Keys) == 0 {
		return nil, errors.New("there is no managed key to rotate; run sshure adopt first")
	}
	if err := p.chooseKey(); err != nil {
		return nil, err
	}
	p.chooseOld()
	if err := errors.Join(p.chooseOptions(), p.chooseTarget()); err != nil {
		return nil, err
	}
	if len(c.old) > 0 && len(c.Rescue) == 0 && !c.hasSpare(p.bootstrap) {
		return p, c.consent(ctx)
	}
	return p, nil
}

// chooseKey takes up the key of a run that died, so that no number of deaths
// piles up more candidates than a server lets us try.
func (p *plan) chooseKey() (err error) {
	server, client := p.files.server.Settings(p.files.self), p.files.conn.Target().Settings.List(sshconfig.PubkeyAcceptedAlgorithms)
	for _, kind := range keyTypes {
		if server.Accepts(kind.algorithm) && slices.Contains(client, kind.algorithm) {
			p.generators = append(p.generators, kind.generate)
		}
	}
	usable := p.record.In(keyring.Pending)
	for _, key := range p.record.In(keyring.Current) {
		// One that has left the host is not put back: it may have been revoked.
		if public := key.Public.SSH(); p.verb == adopt && (pubkey.Same(public, p.login.Key) || len(p.files.lines(public)) > 0) {
			usable = append(usable, key)
		}
	}
	for _, key := range usable {
		if _, err := key.Signer(); err == nil {
			p.key = key
			return nil
		}
	}
	if len(p.generators) == 0 {
		return errors.New("PubkeyAcceptedAlgorithms allows no Ed25519, ECDSA or RSA key")
	}
	p.key, err = p.generators[0]()
	return err
}

// chooseOld settles which credential is the bootstrap, and which keys go.
func (p *plan) chooseOld() {
	for _, key := range p.record.Keys {
		public := key.Public.SSH()
		cameBack := pubkey.Same(public, p.login.Key) || p.verb == rotate && len(p.files.lines(public)) > 0
		if key.Public != p.key.Public && key.State != keyring.Imported && (key.State != keyring.Archived || cameBack) {
			p.old = append(p.old, public)
		}
	}

	p.bootstrap = p.record.Bootstrap
	managed := p.login.Kind == identity.Managed || p.record.Key(keyring.PublicKeyOf(p.login.Key)) != nil
	// A machine that was rebuilt, or has taken the address, is adopted for the first time.
	here := machineOf(p.hostKey)
	adopted := slices.ContainsFunc(p.record.In(keyring.Current), func(key keyring.Key) bool {
		return cmp.Or(key.HostKey, here) == here || len(p.files.lines(key.Public.SSH())) > 0
	})
	if !managed && (p.bootstrap == nil || !adopted) {
		p.bootstrap = &keyring.Bootstrap{Kind: p.login.Kind, Public: keyring.PublicKeyOf(p.login.Key), State: keyring.Current}
		if p.login.Kind == identity.File {
			p.bootstrap.Path, _ = filepath.Abs(p.login.Name) // without a path, the public half is saved
		}
	}
	switch b := p.bootstrap; {
	case !p.Retire:
	case b == nil:
		p.warn("no bootstrap key is on record, so there is none to retire")
	case b.Public.SSH() == nil:
		p.warn("the first login used a password, which still works; there is no key to retire")
	case p.record.Key(b.Public) != nil, slices.Contains(p.record.Rescue, b.Public), slices.ContainsFunc(p.Rescue, func(e authkeys.Entry) bool { return pubkey.Same(e.Key, b.Public.SSH()) }):
		p.warn("the bootstrap key %s stays, since it is a managed or rescue key too", b.Public.Fingerprint())
	case b.State != keyring.Archived || len(p.files.lines(b.Public.SSH())) > 0:
		p.old = append(p.old, b.Public.SSH())
	}
}

// hasSpare reports whether a way in that lies outside the keyring stays.
func (c *change) hasSpare(bootstrap *keyring.Bootstrap) bool {
	stays := func(key keyring.PublicKey) bool { return !c.removes(key.SSH()) && len(c.files.lines(key.SSH())) > 0 }
	if b := bootstrap; b != nil && b.State == keyring.Current && !c.removes(b.Public.SSH()) {
		if b.Public.SSH() == nil || pubkey.IsCertificate(b.Public.SSH()) || stays(b.Public) {
			return true
		}
	}
	return slices.ContainsFunc(c.record.Rescue, stays)
}

// chooseTarget picks the file for the new key: where it is already, or where
// the key that it replaces is, or else the first that sshd reads.
func (p *plan) chooseTarget() error {
	files := p.files.of(p.files.self)
	if len(files) == 0 {
		return fmt.Errorf("%w: AuthorizedKeysFile names none (%s)", ErrReadOnly, p.files.server.Settings(p.files.self).Origin("AuthorizedKeysFile"))
	}
	first := func(fits func(*keyFile) bool) *keyFile {
		if i := slices.IndexFunc(files, fits); i >= 0 {
			return files[i]
		}
		return nil
	}
	// A read-only file in the home is the owner's wish, not a cue to use the next.
	lasting := func(f *keyFile) bool { return !p.files.declared(f) && (f.state == "writable" || f.inHome()) }
	preferred := func(f *keyFile) bool { return lasting(f) && !strings.HasPrefix(f.path, dropInDir) }
	p.target = cmp.Or(
		first(func(f *keyFile) bool { return len(f.lines(p.key.Public.SSH())) > 0 }),
		first(func(f *keyFile) bool { return len(f.lines(p.login.Key)) > 0 && preferred(f) }),
		first(preferred), first(lasting), files[0])
	if p.files.declared(p.target) {
		p.target.state = "declared in the Nix configuration"
	} else if reason := p.files.regenerated(p.target); reason != "" {
		p.warn("%s, which would drop the managed key", reason)
	}
	return nil
}

// note returns the edit of step 1.
func (p *plan) note(key keyring.Key) func(*keyring.Record) {
	return func(r *keyring.Record) {
		for _, name := range p.firstNames {
			r.AddName(name)
		}
		r.AddKey(key)
		r.Key(key.Public).HostKey = machineOf(p.hostKey)
		r.Bootstrap = p.bootstrap
		r.TwoKeys = slices.ContainsFunc(p.files.conn.Info().Attempts, func(a sshure.Attempt) bool {
			return a.Outcome == sshure.Accepted && a.Key != nil && !pubkey.Same(a.Key, p.login.Key)
		})
	}
}

// add returns the target's content with the lines of key and of the rescue keys.
func (p *plan) add(content authkeys.File, key ssh.PublicKey) authkeys.File {
	if !p.present {
		content = content.Remove(key)
	}
	for _, options := range p.options {
		if !p.present {
			content = content.Add(authkeys.Entry{Options: options, Key: key, Comment: "sshure"})
		}
		for _, rescue := range p.Rescue {
			if len(rescue.Options) == 0 {
				rescue.Options = options
			}
			if len(p.files.lines(rescue.Key)) == 0 {
				content = content.Add(rescue)
			}
		}
	}
	return content
}

// preview reports what the plan would install.
func (c *change) preview(p *plan) error {
	if stored := c.record.Key(c.key.Public); stored != nil {
		c.report.Key, c.report.PrivateKey = stored.Public.Fingerprint(), stored.Source()
	}
	if c.noteAdded(p.target.path, p.target.content, p.add(p.target.content, c.key.Public.SSH())); c.report.Installed == "" {
		return nil
	}
	return p.target.checkWritable()
}
