package access

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/authkeys"
	"github.com/sshure/sshure/internal/identity"
	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/keyring"
)

// A KeySet names the keys to revoke.
type KeySet struct {
	// Keys may include certificates, which stand for their key as well.
	Keys []ssh.PublicKey
	// Fingerprints are in the SHA256: form. They match only keys that the host's
	// files or the keyring have, since a server cannot be asked about a fingerprint.
	Fingerprints []string
}

// Add adds a fingerprint, or the keys in a file that [authkeys.ReadKeys] reads.
func (s *KeySet) Add(fingerprintOrFile string) error {
	if digest, ok := strings.CutPrefix(fingerprintOrFile, "SHA256:"); ok {
		digest = strings.TrimRight(digest, "=")
		if sum, err := base64.RawStdEncoding.Strict().DecodeString(digest); err != nil || len(sum) != sha256.Size {
			return fmt.Errorf("%q is not a whole SHA256 fingerprint", fingerprintOrFile)
		}
		s.Fingerprints = append(s.Fingerprints, "SHA256:"+digest)
		return nil
	}
	entries, err := authkeys.ReadKeys(fingerprintOrFile)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%q is neither a file nor a SHA256: fingerprint", fingerprintOrFile)
	}
	for _, entry := range entries {
		s.Keys = append(s.Keys, entry.Key)
	}
	return err
}

// findSurvivor takes the place of steps 1 to 4 when revoking: it proves a way in
// that is not among the keys to go.
func (c *change) findSurvivor(ctx context.Context) error {
	if c.chooseRevoked(); len(c.old) == 0 {
		return c.doubt
	}
	if c.Sudo {
		if err := c.spareJumps(ctx); err != nil {
			return err
		}
	}
	if c.removes(c.login.Key) {
		if err := c.proveAnother(ctx); err != nil {
			return err
		}
	} else {
		c.survivor = c.login.Key // step 0 was a new login, and has run our commands
	}
	if err := c.checkSurvivor(ctx); err != nil {
		return err
	}
	if c.DryRun || len(c.record.Keys) == 0 {
		return nil
	}
	b, survivor := c.record.Bootstrap, keyring.PublicKeyOf(c.survivor)
	listed := c.record.Key(survivor) != nil || b != nil && b.Public == survivor
	return c.update(ctx, func(r *keyring.Record) {
		for _, key := range c.old {
			if managed := r.Key(keyring.PublicKeyOf(key)); managed != nil && !listed {
				managed.State = keyring.Archived // while it is live, plain ssh offers only listed keys
			} else if len(c.files.lines(key)) > 0 {
				setState(r, key, keyring.Retiring)
			}
		}
		if managed := r.Key(survivor); managed != nil && managed.State != keyring.Imported && len(r.In(keyring.Current)) == 0 {
			managed.State = keyring.Current
		}
	})
}

func (c *change) chooseRevoked() {
	add := func(key ssh.PublicKey) {
		if !slices.ContainsFunc(c.old, func(old ssh.PublicKey) bool { return pubkey.Same(old, key) }) {
			c.old = append(c.old, key)
		}
	}
	for _, key := range c.revoked.Keys {
		if cert := pubkey.Certificate(key); cert != nil {
			add(cert.Key)
		}
		add(key)
	}
	var known []ssh.PublicKey
	for _, f := range c.files.all {
		for _, entry := range f.content.Entries() {
			known = append(known, entry.Key)
		}
	}
	for _, key := range c.record.Keys {
		known = append(known, key.Public.SSH())
	}
	if b := c.record.Bootstrap; b != nil && b.Public.SSH() != nil {
		known = append(known, b.Public.SSH())
	}
	for _, fingerprint := range c.revoked.Fingerprints {
		if i := slices.IndexFunc(known, func(key ssh.PublicKey) bool { return ssh.FingerprintSHA256(key) == fingerprint }); i >= 0 {
			add(known[i])
		} else if unseen := c.files.unseen(); len(unseen) > 0 {
			c.doubt = errors.Join(c.doubt, fmt.Errorf("%s is %w: no key file that was read has it, but it may be in %s; give the public key, so that the server can be asked", fingerprint, ErrNotRevoked, unseen[0]))
		} else {
			c.warn("no key file has %s", fingerprint)
		}
	}
}

// spareJumps refuses to remove, from another account, the key by which the run's
// hosts are reached through this one.
func (c *change) spareJumps(ctx context.Context) error {
	seen := map[string]bool{c.ref.User: true}
	for _, other := range c.changes {
		if other.unusable != nil {
			continue
		}
		for _, jump := range other.aliases[0].target.Jumps {
			at := jump.Ref
			if seen[at.User] || !strings.EqualFold(at.HostName, c.ref.HostName) || at.Port != c.ref.Port {
				continue
			}
			seen[at.User] = true
			conn, err := c.client.LoginTarget(ctx, jump)
			if err != nil {
				continue // then it is no way in now
			}
			key := acceptedKey(conn.Info()).Key
			if _ = conn.Close(); c.removes(key) {
				return fmt.Errorf("refusing to revoke %s, the last proven way in as %s, through which %s is reached; nothing was changed. Run sshure adopt %s first", ssh.FingerprintSHA256(key), at.User, other.host.Name, spell(at))
			}
		}
	}
	return nil
}

// proveAnother looks for a survivor among our other credentials. Only those that
// the host is likely to take are worth a failed login.
func (c *change) proveAnother(ctx context.Context) error {
	var candidates []ssh.PublicKey
	consider := func(key ssh.PublicKey) {
		untried := outcome(c.files.conn.Info().Attempts, key) == sshure.NotTried
		if untried && !c.removes(key) && (pubkey.IsCertificate(key) || len(c.files.lines(key)) > 0) {
			candidates = append(candidates, key)
		}
	}
	for _, key := range c.record.Live() {
		consider(key.Public.SSH())
	}
	for _, signer := range c.host.Signers {
		consider(signer.PublicKey())
	}
	ctx, hangUpOnAgent := context.WithCancel(ctx)
	defer hangUpOnAgent()
	sources := identity.Sources{Settings: c.files.conn.Target().Settings, Files: new(identity.Files)}
	for _, id := range sources.Rest(ctx, nil) {
		consider(id.Key)
	}
	for _, key := range candidates {
		conn, err := c.prove(ctx, key)
		if err == nil {
			c.survivor = key
			_ = conn.Close()
			return nil
		}
		if ctx.Err() != nil {
			return err
		}
	}
	return errors.New("refusing to revoke " + ssh.FingerprintSHA256(c.login.Key) + ", the last proven way in; nothing was changed. Replace it with sshure rotate, or run sshure adopt first")
}

// checkSurvivor refuses to leave a way in that is frailer than the one removed.
func (c *change) checkSurvivor(ctx context.Context) error {
	ours := c.removes(c.login.Key) || c.record.Bootstrap != nil && len(c.files.lines(c.record.Bootstrap.Public.SSH())) > 0 && c.removes(c.record.Bootstrap.Public.SSH())
	lines := c.files.lines(c.survivor)
	lasts := len(lines) == 0 || slices.ContainsFunc(lines, func(e authkeys.Entry) bool { return !e.Options.Has("expiry-time") })
	if ours && !lasts && c.Expiry != KeepExpiry {
		return errors.New("the key that would stay has an expiry-time, which would lock us out; pass --expiry keep, or lift it with sshure adopt --expiry drop")
	}
	if c.record.Key(keyring.PublicKeyOf(c.survivor)) == nil || c.hasSpare(c.record.Bootstrap) {
		return nil
	}
	going, staying := 0, 0 // keys of our account that the keyring does not hold
	for _, f := range c.files.of(c.files.self) {
		for _, entry := range f.content.Entries() {
			switch {
			case c.record.Key(keyring.PublicKeyOf(entry.Key)) != nil:
			case c.removes(entry.Key):
				going++
			default:
				staying++
			}
		}
	}
	if ours || going > 0 && staying == 0 {
		return c.consent(ctx)
	}
	return nil
}
