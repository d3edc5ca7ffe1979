package access

import (
	"cmp"
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/authkeys"
	"github.com/sshure/sshure/keyring"
	"github.com/sshure/sshure/sshconfig"
)

// A plan is what a handover will write, decided before it changes anything.
type plan struct {
	*change
	names      []keyring.Name
	inherited  []keyring.Key      // from the record that the name stood for before
	bootstrap  *keyring.Bootstrap // as the record is to have it
	generators []func() (keyring.Key, error)
	target     *keyFile
	options    []authkeys.Options // one line is written for each
	present    bool               // the host has the key's lines already
}

func (c *change) plan(ctx context.Context) (*plan, error) {
	p := &plan{change: c}
	if err := errors.Join(p.describeNames(ctx), p.inherit(ctx)); err != nil {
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

func (p *plan) describeNames(ctx context.Context) error {
	for _, a := range p.aliases {
		name, err := describe(ctx, p.plain, p.record, a.typed, a.target)
		if err != nil {
			return err
		}
		p.names = append(p.names, name)
		// For a name from an inventory, plain ssh has gone by something else so far.
		other := p.record.Ref()
		if parsed, _ := sshconfig.ParseTarget(a.typed); parsed.Host != a.target.Settings.Host {
			other.HostName = a.target.Settings.Host
		} else if !name.Supplied || other.Via != "" {
			continue
		}
		if slices.ContainsFunc(p.record.Names, func(n keyring.Name) bool { return n.Typed == spell(other) }) {
			continue
		}
		if name, err = describe(ctx, p.plain, p.record, spell(other), a.target); err != nil {
			return err
		}
		p.names = append(p.names, name)
	}
	return nil
}

// inherit takes over the key that got us in, if it belongs to the record that
// the host had before ssh_config changed. That record stays: it may describe a
// machine that this one was cloned from.
func (p *plan) inherit(ctx context.Context) error {
	login := keyring.PublicKeyOf(p.login.Key)
	if p.login.Kind != "managed" || p.record.Key(login) != nil {
		return nil
	}
	namesake, err := p.ring.Namesake(ctx, p.ref)
	if err != nil || namesake.Key(login) == nil {
		return err
	}
	key := *namesake.Key(login)
	if key.State != keyring.Imported {
		key.State = keyring.Current
	}
	p.inherited = append(p.inherited, key)
	p.record.AddKey(key)
	if p.record.Bootstrap == nil {
		p.record.Bootstrap = namesake.Bootstrap
	}
	return nil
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
	if p.verb == adopt {
		usable = append(usable, p.record.In(keyring.Current)...)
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

type keyType struct {
	algorithm string
	private   func() (crypto.PrivateKey, error)
}

var keyTypes = []keyType{
	{ssh.KeyAlgoED25519, func() (crypto.PrivateKey, error) {
		_, private, err := ed25519.GenerateKey(rand.Reader)
		return private, err
	}},
	{ssh.KeyAlgoECDSA256, func() (crypto.PrivateKey, error) { return ecdsa.GenerateKey(elliptic.P256(), rand.Reader) }},
	{ssh.KeyAlgoRSASHA512, func() (crypto.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 4096) }},
}

func (t keyType) generate() (keyring.Key, error) {
	private, err := t.private()
	if err != nil {
		return keyring.Key{}, err
	}
	return keyring.NewKey(private, keyring.Pending)
}

// chooseOld settles which credential is the bootstrap, and which keys go.
func (p *plan) chooseOld() {
	for _, key := range p.record.Keys {
		public := key.Public.SSH()
		cameBack := same(public, p.login.Key) || p.verb == rotate && len(p.files.lines(public)) > 0
		if key.Public != p.key.Public && key.State != keyring.Imported && (key.State != keyring.Archived || cameBack) {
			p.old = append(p.old, public)
		}
	}

	p.bootstrap = p.record.Bootstrap
	managed := p.login.Kind == "managed" || p.record.Key(keyring.PublicKeyOf(p.login.Key)) != nil
	if !managed && (p.bootstrap == nil || len(p.record.In(keyring.Current)) == 0) {
		p.bootstrap = &keyring.Bootstrap{Kind: p.login.Kind, Public: keyring.PublicKeyOf(p.login.Key), State: keyring.Current}
		if p.login.Kind == "file" {
			p.bootstrap.Path, _ = filepath.Abs(p.login.Name) // without a path, the public half is saved
		}
	}
	switch b := p.bootstrap; {
	case !p.Retire:
	case b == nil:
		p.warn("no bootstrap key is on record, so there is none to retire")
	case b.Public.SSH() == nil:
		p.warn("the first login used a password, which still works; there is no key to retire")
	case p.record.Key(b.Public) != nil, slices.Contains(p.record.Rescue, b.Public), slices.ContainsFunc(p.Rescue, func(e authkeys.Entry) bool { return same(e.Key, b.Public.SSH()) }):
		p.warn("the bootstrap key %s stays, since it is a managed or rescue key too", b.Public.Fingerprint())
	case b.State != keyring.Archived || len(p.files.lines(b.Public.SSH())) > 0:
		p.old = append(p.old, b.Public.SSH())
	}
}

// hasSpare reports whether a way in that lies outside the keyring stays.
func (c *change) hasSpare(bootstrap *keyring.Bootstrap) bool {
	stays := func(key keyring.PublicKey) bool { return !c.removes(key.SSH()) && len(c.files.lines(key.SSH())) > 0 }
	if b := bootstrap; b != nil && b.State == keyring.Current && !c.removes(b.Public.SSH()) {
		_, certificate := b.Public.SSH().(*ssh.Certificate)
		if b.Public.SSH() == nil || certificate || stays(b.Public) {
			return true
		}
	}
	return slices.ContainsFunc(c.record.Rescue, stays)
}

// chooseOptions carries over the restrictions of the way in that is replaced.
func (p *plan) chooseOptions() error {
	lines := p.files.lines(p.key.Public.SSH())
	if p.present = len(lines) > 0; !p.present {
		lines = p.files.lines(p.login.Key)
	}
	if cert, ok := p.login.Key.(*ssh.Certificate); ok && !p.present {
		lines = []authkeys.Entry{{Options: certificateOptions(cert, p.files.of(p.files.self))}}
	}
	if len(lines) == 0 {
		lines = []authkeys.Entry{{}}
	}
	for _, line := range lines {
		options := line.Options.Without("no-touch-required", "verify-required")
		if expiry, ok := options.Expiry(); ok {
			switch date := expiry.Format(time.DateOnly); {
			case p.Expiry == DropExpiry:
				options, p.present = options.Without("expiry-time"), false
			case p.Expiry != KeepExpiry && len(p.old) > 0:
				return fmt.Errorf("our key's line has an expiry-time, which would lock us out on %s; pass --expiry keep or --expiry drop", date)
			default:
				p.warn("the managed key's line expires on %s; --expiry drop lifts that", date)
			}
		}
		p.options = append(p.options, options)
	}
	return nil
}

// certificateOptions returns the options that bind a plain key as cert is bound.
func certificateOptions(cert *ssh.Certificate, files []*keyFile) authkeys.Options {
	var options authkeys.Options
	for _, f := range files {
		for _, line := range f.content.Find(cert.SignatureKey) {
			if line.Options.Has("cert-authority") && options == nil {
				options = line.Options.Without("cert-authority", "principals")
			}
		}
	}
	if from, ok := cert.CriticalOptions["source-address"]; ok && !options.Has("from") {
		options = append(options, fmt.Sprintf("from=%q", from))
	}
	for _, right := range []string{"agent-forwarding", "port-forwarding", "pty", "user-rc", "X11-forwarding"} {
		if _, ok := cert.Extensions["permit-"+right]; !ok {
			options = append(options, "no-"+right)
		}
	}
	return options
}

// chooseTarget picks the file for the new key: where it is already, or where
// the key that it replaces is, or else the first that sshd reads.
func (p *plan) chooseTarget() error {
	files := p.files.of(p.files.self)
	if len(files) == 0 {
		return fmt.Errorf("%w: AuthorizedKeysFile is none (%s)", ErrReadOnly, p.files.server.Settings(p.files.self).Origin("AuthorizedKeysFile"))
	}
	first := func(fits func(*keyFile) bool) *keyFile {
		if i := slices.IndexFunc(files, fits); i >= 0 {
			return files[i]
		}
		return nil
	}
	// A read-only file in the home is the owner's wish, not a cue to use the next.
	lasting := func(f *keyFile) bool { return !p.files.declared(f) && (f.state == "writable" || f.inHome()) }
	p.target = cmp.Or(
		first(func(f *keyFile) bool { return len(f.lines(p.key.Public.SSH())) > 0 }),
		first(func(f *keyFile) bool { return len(f.lines(p.login.Key)) > 0 && lasting(f) }),
		first(lasting), files[0])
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
		for _, name := range p.names {
			r.AddName(name)
		}
		for _, key := range p.inherited {
			r.AddKey(key)
		}
		for _, entry := range p.Rescue {
			if public := keyring.PublicKeyOf(entry.Key); !slices.Contains(r.Rescue, public) {
				r.Rescue = append(r.Rescue, public)
			}
		}
		r.AddKey(key)
		r.Bootstrap = p.bootstrap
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
	if slices.Equal(p.add(p.target.content, c.key.Public.SSH()), p.target.content) {
		return nil
	}
	c.report.Installed = p.target.path
	return p.target.checkWritable()
}
