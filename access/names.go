package access

import (
	"context"
	"crypto"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/keyring"
	"github.com/sshure/sshure/sshconfig"
)

// Import records a host that another tool has set up, without logging in. Its
// name then leads to its address, user and port, and private, unless it is nil,
// is offered there.
func Import(ctx context.Context, client *sshure.Client, host sshure.Host, private crypto.PrivateKey) error {
	ring, err := client.State()
	if err != nil {
		return err
	}
	target, err := client.Resolve(ctx, host)
	if err != nil {
		return err
	}
	record, err := ring.Get(ctx, target.Ref)
	if err != nil {
		return err
	}
	name, err := describe(ctx, plainSSH(client), record, host.Name, target)
	if err != nil {
		return err
	}
	var key keyring.Key
	if private != nil {
		if key, err = keyring.NewKey(private, keyring.Imported); err != nil {
			return err
		}
	}
	_, err = ring.Update(ctx, target.Ref, func(r *keyring.Record) error {
		if r.AddName(name); private != nil {
			r.AddKey(key)
		}
		return nil
	})
	return err
}

func (p *plan) describeNames(ctx context.Context) error {
	others, err := p.otherAliases(ctx)
	if err != nil {
		return err
	}
	for _, a := range slices.Concat(p.aliases, others) {
		name, err := describe(ctx, p.plain, p.record, a.typed, a.target)
		if err != nil {
			return err
		}
		p.names = append(p.names, name)
		// Plain ssh may have gone by an inventory's alias or by the address so far.
		other := p.record.Ref()
		if parsed, _ := sshconfig.ParseTarget(a.typed); parsed.Host != a.target.Settings.Host {
			other.HostName = a.target.Settings.Host
		} else if strings.EqualFold(parsed.Host, other.HostName) || other.Via != "" {
			continue
		}
		if p.record.Name(spell(other)) != nil {
			continue
		}
		if name, err = describe(ctx, p.plain, p.record, spell(other), a.target); err != nil {
			return err
		}
		p.names = append(p.names, name)
	}
	p.firstNames = slices.Clone(p.names)
	for i, name := range p.names {
		if p.firstNames[i], err = yield(ctx, p.files.conn, p.ring, p.record, name); err != nil {
			return err
		}
	}
	return nil
}

// plainSSH returns a client that resolves names as ssh does without flags. It
// is for nothing else, so it need not be closed.
func plainSSH(client *sshure.Client) *sshure.Client {
	if len(client.Options) == 0 {
		return client // it has read ssh_config already
	}
	return &sshure.Client{ConfigFile: client.ConfigFile, Keyring: client.Keyring}
}

// configOf names the client's ssh_config, as [keyring.Name] does.
func configOf(client *sshure.Client) string {
	if client.ConfigFile == "" {
		return ""
	}
	path, _ := filepath.Abs(client.ConfigFile)
	return path
}

// describe compares target, which was asked for as typed, with where plain ssh
// goes for the same host.
func describe(ctx context.Context, plain *sshure.Client, record *keyring.Record, typed string, target *sshure.Target) (keyring.Name, error) {
	parsed, err := sshconfig.ParseTarget(typed)
	if err != nil {
		return keyring.Name{Typed: typed}, nil //nolint:nilerr // an inventory's label, which ssh would not take either
	}
	for _, name := range record.Names {
		// It is the record that gave this name a meaning, so there is nothing new to learn.
		if known, _ := sshconfig.ParseTarget(name.Typed); name.Supplied && known.Host == parsed.Host && !strings.EqualFold(record.HostName, target.Ref.HostName) {
			return name, nil
		}
	}
	bare, err := plain.Resolve(ctx, sshure.Host{Name: parsed.Host})
	if err != nil {
		return keyring.Name{}, err
	}
	name := keyring.Name{Typed: typed, User: bare.Ref.User, Port: bare.Ref.Port, OwnKeys: hasOwnKeys(bare), Config: configOf(plain)}
	switch {
	case strings.EqualFold(bare.Ref.HostName, target.Ref.HostName):
	case strings.EqualFold(bare.Ref.HostName, parsed.Host):
		name.Supplied, name.HostKeyAlias = true, target.Settings.Get(sshconfig.HostKeyAlias)
		if bare.Ref.Via == "" {
			name.ProxyJump = jumpChain(target)
		}
	default: // the config sends the name to another machine
		name.User, name.Port = "", 0
	}
	return name, nil
}

func jumpChain(target *sshure.Target) string {
	if chain := target.Settings.Get(sshconfig.ProxyJump); chain != "" {
		return chain
	}
	var hops []string
	for _, jump := range target.Jumps {
		hops = append(hops, spell(jump.Ref))
	}
	return strings.Join(hops, ",")
}

// spell returns a HOST that needs no configuration to reach ref.
func spell(ref keyring.Ref) string {
	return ref.User + "@" + net.JoinHostPort(ref.HostName, strconv.Itoa(ref.Port))
}
