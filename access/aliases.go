package access

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/keyring"
	"github.com/sshure/sshure/sshconfig"
)

// An alias is a name for a host, and where it leads.
type alias struct {
	typed  string
	target *sshure.Target
}

// unnamed returns ref without the name that it was asked for by.
func unnamed(ref keyring.Ref) keyring.Ref {
	ref.Name = ""
	return ref
}

// configAliases finds the names that ssh_config gives to an address. It resolves
// each once, since the hosts of a run may share their address.
type configAliases struct {
	sync.Mutex
	names     map[string][]string
	byAddress map[string][]alias
}

func (a *configAliases) of(ctx context.Context, r *run, address string) ([]alias, error) {
	a.Lock()
	defer a.Unlock()
	if a.names == nil {
		config, err := sshconfig.Load(r.client.ConfigFile, r.ring.ConfigFile())
		if err != nil {
			return nil, err
		}
		a.names, a.byAddress = config.AliasesBy(sshconfig.HostName), map[string][]alias{}
	}
	aliases, known := a.byAddress[address]
	if !known {
		for _, name := range slices.Compact(slices.Sorted(slices.Values(a.names[strings.ToLower(address)]))) {
			// A name that does not resolve is no way in for ssh either.
			if target, err := r.plain.Resolve(ctx, sshure.Host{Name: name}); err == nil {
				aliases = append(aliases, alias{name, target})
			}
		}
		a.byAddress[address] = aliases
	}
	return aliases, nil
}

// otherAliases returns further names by which plain ssh reaches the account, and
// which retiring the bootstrap key would shut out. A name with key files of its
// own is left alone, since its key may select a forced command.
func (c *change) otherAliases(ctx context.Context) ([]alias, error) {
	if c.verb != adopt {
		return nil, nil
	}
	all, err := c.configured.of(ctx, c.run, c.ref.HostName)
	ours := c.aliases[0].target.Settings.List(sshconfig.IdentityFile)
	var others []alias
	for _, a := range all {
		if unnamed(a.target.Ref) != unnamed(c.ref) || slices.ContainsFunc(c.aliases, func(b alias) bool { return b.typed == a.typed }) {
			continue
		}
		if !hasOwnKeys(a.target) || slices.ContainsFunc(a.target.Settings.List(sshconfig.IdentityFile), func(file string) bool { return slices.Contains(ours, file) }) {
			others = append(others, a)
		}
	}
	return others, err
}

// hasOwnKeys reports whether ssh_config has an IdentityFile for target.
func hasOwnKeys(target *sshure.Target) bool {
	return slices.ContainsFunc(target.Settings.Values(sshconfig.IdentityFile), func(v sshconfig.Value) bool { return v.Origin.Line > 0 })
}
