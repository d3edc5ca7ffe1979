// Package hostkey applies ssh's host key policy: which files count, which
// algorithms to ask for, and what to do with a key that is new, changed,
// revoked or certified.
package hostkey

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/filecache"
	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/knownhosts"
	"github.com/sshure/sshure/sshconfig"
)

// A Verifier holds parsed files for many logins, and notices when they change.
// The zero value is ready for concurrent use.
type Verifier struct {
	unnamed struct {
		once  sync.Once
		taken bool
	}
	files       filecache.Cache[*knownhosts.File]
	revocations filecache.Cache[*knownhosts.Revocations]
	// asking lets a second login to a new host see the answer given for the first.
	asking sync.Mutex
}

// Options are the caller's part of the policy.
type Options struct {
	// Pinned, if set, is the only key accepted, and no file is read or
	// written. A certificate counts as its key.
	Pinned ssh.PublicKey
	// AcceptNew treats StrictHostKeyChecking=ask as accept-new.
	AcceptNew bool
	// Ask puts a question to the user. If nil, the answer is no.
	Ask func(question, fingerprint string) (bool, error)
}

// A Check is the policy for one login.
type Check struct {
	ctx      context.Context //nolint:containedctx // x/crypto's callback has none to pass
	verifier *Verifier
	settings *sshconfig.Settings
	options  Options
	name     string
	onFile   []knownhosts.Entry // as of For
	revoked  map[string]*knownhosts.Revocations

	mu       sync.Mutex
	accepted ssh.PublicKey
	address  string // the name of the host's IP address, under CheckHostIP
	suspect  bool
	added    bool
	update   bool // the key is trusted in a way that lets it vouch for others
	warnings []string
}

// For returns the policy for the host that settings describe. Its errors are
// of type [*sshconfig.Error].
func (v *Verifier) For(ctx context.Context, settings *sshconfig.Settings, options Options) (*Check, error) {
	c := &Check{ctx: ctx, verifier: v, settings: settings, options: options}
	if c.name = strings.ToLower(settings.Get(sshconfig.HostKeyAlias)); c.name == "" {
		c.name = knownhosts.Name(settings.HostName, settings.Port)
	}
	if options.Pinned != nil {
		c.onFile = []knownhosts.Entry{{Key: pubkey.Plain(options.Pinned)}}
		return c, nil
	}
	for _, path := range c.paths(sshconfig.RevokedHostKeys) {
		list, err := v.revocations.Get(path, knownhosts.ReadRevocations)
		if err != nil {
			return nil, c.settingError(sshconfig.RevokedHostKeys, err)
		}
		if c.revoked == nil {
			c.revoked = map[string]*knownhosts.Revocations{}
		}
		c.revoked[path] = list
	}
	purpose := "ORDER"
	if c.orderDictated() {
		purpose = ""
	}
	var err error
	if c.onFile, err = c.entries(c.name, purpose, nil); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Check) settingError(keyword sshconfig.Keyword, err error) error {
	return &sshconfig.Error{Origin: c.settings.Origin(keyword), Reason: string(keyword) + ": " + err.Error()}
}

// Name returns the host's name as known_hosts spells it.
func (c *Check) Name() string { return c.name }

// Known reports whether a login needs no question: a key or an authority is
// on file, or the policy accepts an unknown key unasked.
func (c *Check) Known() bool {
	if mode := c.mode(); mode == modeOff || mode == modeAcceptNew {
		return true
	}
	if c.orderDictated() && c.settings.Get(sshconfig.KnownHostsCommand) != "" {
		return true // the command has not been asked, and cannot be without a key
	}
	if slices.ContainsFunc(c.onFile, func(e knownhosts.Entry) bool { return e.Marker != knownhosts.Revoked }) {
		return true
	}
	// A plain key without the port is as likely another sshd's, so only an authority counts.
	entries, _ := c.entries(c.principal(), "", nil)
	return slices.ContainsFunc(entries, isAuthority)
}

func isAuthority(e knownhosts.Entry) bool { return e.Marker == knownhosts.CertAuthority }

// principal is the host's name without a port, as a certificate lists it.
func (c *Check) principal() string {
	if c.settings.Get(sshconfig.HostKeyAlias) != "" {
		return c.name
	}
	return strings.ToLower(c.settings.HostName)
}

// Algorithms returns the host key algorithms to propose. Those with a key on
// file come first, unless the configuration dictates the order.
func (c *Check) Algorithms() []string {
	all := c.settings.List(sshconfig.HostKeyAlgorithms)
	onFile := func(algorithm string) bool {
		keyType := pubkey.PlainType(knownhosts.KeyType(algorithm))
		for _, e := range c.onFile {
			if e.Marker == knownhosts.Plain && e.Key.Type() == keyType {
				verdict, _ := knownhosts.Judge(c.onFile, e.Key)
				return verdict != knownhosts.Banned
			}
		}
		return false
	}
	if c.options.Pinned == nil && (len(all) == 0 || c.orderDictated() || onFile(all[0])) {
		return all
	}
	certified := slices.ContainsFunc(c.onFile, isAuthority)
	var first, last []string
	for _, algorithm := range all {
		if onFile(algorithm) || certified && strings.HasSuffix(algorithm, pubkey.CertificateSuffix) {
			first = append(first, algorithm)
		} else {
			last = append(last, algorithm)
		}
	}
	return append(first, last...)
}

// orderDictated reports whether HostKeyAlgorithms does more than add or remove.
func (c *Check) orderDictated() bool {
	written := strings.Trim(c.settings.Written(sshconfig.HostKeyAlgorithms), `"'`)
	return written != "" && written[0] != '+' && written[0] != '-'
}

// allows reports whether HostKeyAlgorithms admits key.
func (c *Check) allows(key ssh.PublicKey) bool {
	return slices.ContainsFunc(c.settings.List(sshconfig.HostKeyAlgorithms), func(algorithm string) bool {
		return knownhosts.KeyType(algorithm) == key.Type()
	})
}

func (c *Check) paths(keywords ...sshconfig.Keyword) []string {
	var paths []string
	for _, keyword := range keywords {
		paths = append(paths, c.settings.List(keyword)...)
	}
	return paths
}

// files leaves out those that cannot be read, as ssh does, and says why.
func (c *Check) files(keywords ...sshconfig.Keyword) (files []*knownhosts.File, unread []error) {
	for _, path := range c.paths(keywords...) {
		if file, err := c.verifier.files.Get(path, knownhosts.ReadFile); err != nil {
			unread = append(unread, err)
		} else {
			files = append(files, file)
		}
	}
	return files, unread
}

// entries returns what is on record for name. It runs KnownHostsCommand only
// if given a purpose to tell it.
func (c *Check) entries(name, purpose string, key ssh.PublicKey) ([]knownhosts.Entry, error) {
	files, unread := c.files(sshconfig.UserKnownHostsFile, sshconfig.GlobalKnownHostsFile)
	for _, err := range unread {
		// ssh reads a file that is past our limits, so its hosts must not pass for new.
		if !errors.As(err, new(*fs.PathError)) {
			return nil, c.settingError(sshconfig.UserKnownHostsFile, err)
		}
	}
	if purpose != "" && c.settings.Get(sshconfig.KnownHostsCommand) != "" {
		output, err := c.runCommand(name, purpose, key)
		file := knownhosts.Parse(string(sshconfig.KnownHostsCommand), output)
		if err := cmp.Or(err, file.Flaw(name)); err != nil {
			return nil, c.settingError(sshconfig.KnownHostsCommand, err)
		}
		files = append(files, file)
	}
	var entries []knownhosts.Entry
	for _, file := range files {
		entries = append(entries, file.Lookup(name)...)
	}
	// Only a configuration that names DSA is one for an ssh that still reads such keys.
	return slices.DeleteFunc(entries, func(e knownhosts.Entry) bool {
		return e.Marker == knownhosts.Plain && e.Key.Type() == pubkey.DSA && !c.allows(e.Key)
	}), nil
}
