package identity

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/sshconfig"
)

// Sources are the places where one login finds its keys.
type Sources struct {
	Settings *sshconfig.Settings
	Files    *Files
	// Ours are the managed keys and those in memory, likeliest first.
	Ours []*Identity
	// Inherited is the IdentityAgent of the host behind this jump host, which ssh 10.5
	// passes on as SSH_AUTH_SOCK and older releases do not. Its keys come after the files.
	Inherited string
	// Passphrase is nil where nobody can be asked.
	Passphrase Passphrase
	// Pause stops the login's clock while a key is unlocked.
	Pause func() (resume func())
}

// First returns the keys that come before ssh's own. They need neither the
// agent nor the disk, so a login that one of them opens touches neither.
func (s *Sources) First() []*Identity {
	return slices.DeleteFunc(slices.Clone(s.Ours), func(id *Identity) bool { return id.Archived })
}

// Rest returns the other keys in ssh's order, and archived ones last:
// certificate files, agent keys that the configuration names, other agent keys,
// and key files, with the certificates first among those that nothing names. The
// agent's connection ends with ctx. An agent that cannot be reached is returned as
// an identity with an error.
func (s *Sources) Rest(ctx context.Context, b *Binding) []*Identity {
	var inAgent, named, unnamed []*Identity
	if path := AgentPath(s.Settings); path != "" {
		var err error
		if inAgent, err = agentIdentities(ctx, path, b); err != nil && (path != defaultAgent || !errors.Is(err, fs.ErrNotExist)) {
			named = append(named, &Identity{Kind: Agent, Name: path, Origin: origin(s.Settings.Origin(sshconfig.IdentityAgent)), Err: err})
		}
	}
	certs, files := s.certificateFiles(), s.identityFiles()
	for _, id := range inAgent {
		i := slices.IndexFunc(files, func(file *Identity) bool { return pubkey.Same(file.Key, id.Key) })
		if i >= 0 {
			named = append(named, files[i])
		} else if !s.Settings.Bool(sshconfig.IdentitiesOnly) {
			unnamed = append(unnamed, id)
		}
	}

	plan := slices.Concat(certs, certificatesFirst(slices.Concat(named, unnamed)), certificatesFirst(files))
	if s.Inherited != "" {
		inherited, _ := agentIdentities(ctx, s.Inherited, b) // The host behind reports a dead one.
		if inAgent = append(inAgent, inherited...); !s.Settings.Bool(sshconfig.IdentitiesOnly) {
			plan = append(plan, inherited...)
		}
	}
	plan = append(plan, s.Ours...)
	copies := map[string][]*Identity{}
	for _, id := range slices.Concat(s.Ours, inAgent, files) {
		copies[blob(id.Key)] = append(copies[blob(id.Key)], id)
	}
	var out []*Identity
	planned := map[string]bool{}
	for _, id := range plan {
		key := blob(id.Key)
		if key != "" && len(copies[key]) > 0 && copies[key][0].Ours() {
			id = copies[key][0]
		}
		if planned[key] || id.Ours() && !id.Archived {
			continue
		}
		planned[key] = key != ""
		out = append(out, complete(id, copies))
	}
	return out
}

// blob is a key as a map takes it. It is empty for none.
func blob(key ssh.PublicKey) string {
	if key == nil {
		return ""
	}
	return string(key.Marshal())
}

// certificatesFirst reorders the identities that no configuration names.
func certificatesFirst(ids []*Identity) []*Identity {
	var certs, keys []*Identity
	for _, id := range ids {
		switch {
		case id.Origin != "":
		case pubkey.IsCertificate(id.Key):
			id.Promoted, certs = len(keys) > 0, append(certs, id)
		default:
			keys = append(keys, id)
		}
	}
	ids, sorted := slices.Clone(ids), append(certs, keys...)
	for i, id := range ids {
		if id.Origin == "" {
			ids[i], sorted = sorted[0], sorted[1:]
		}
	}
	return ids
}

// ForeignFirst says why only the system's ssh can sign with the first key in the
// plan, or returns "".
func (s *Sources) ForeignFirst(ctx context.Context) string {
	foreign := slices.DeleteFunc(s.identityFiles(), func(id *Identity) bool {
		return id.file == nil || id.Key == nil || !errors.Is(id.file.err, ErrForeign)
	})
	if len(foreign) == 0 {
		return ""
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	plan := slices.DeleteFunc(append(s.First(), s.Rest(ctx, nil)...), func(id *Identity) bool { return id.Err != nil })
	for _, id := range foreign {
		// A second holder is an agent, which signs for us.
		if len(plan) > 0 && pubkey.Same(pubkey.Plain(plan[0].Key), id.Key) && len(plan[0].holders) == 1 && !plan[0].Ours() {
			return id.Name + ": " + id.file.err.Error()
		}
	}
	return ""
}

// complete returns id with every copy of its private key. Copies held as a plain
// key come first, since old agents sign for a certificate with SHA-1.
func complete(id *Identity, copies map[string][]*Identity) *Identity {
	if id.Key == nil {
		return id
	}
	others := copies[blob(pubkey.Plain(id.Key))]
	if pubkey.IsCertificate(id.Key) {
		others = slices.Concat(others, copies[blob(id.Key)])
	}
	// A key that hides its public half is matched to its certificate by name.
	for _, hidden := range copies[""] {
		if hidden.Err == nil && strings.TrimSuffix(strings.TrimSuffix(id.Name, ".pub"), "-cert") == hidden.Name {
			others = append(slices.Clip(others), hidden)
		}
	}
	whole := *id
	whole.holders = nil
	for _, other := range others {
		whole.holders = append(whole.holders, other.holders...)
	}
	return &whole
}
