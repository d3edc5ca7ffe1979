package access

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/identity"
	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/keyring"
)

// inheritance returns an edit of own, the record of conn's host, that takes over
// the way in that conn found through another record: the one that the host had
// before ssh_config changed. That record stays, since it may describe a machine
// that this one was cloned from.
func inheritance(ctx context.Context, ring *keyring.Keyring, own *keyring.Record, conn *sshure.Conn) (func(*keyring.Record), error) {
	info := conn.Info()
	login, here := acceptedKey(info), machineOf(info.HostKey)
	public, isNew := keyring.PublicKeyOf(login.Key), own.Updated.IsZero()
	var formers []*keyring.Record
	// A key that was bequeathed to own is imported there, and managed elsewhere.
	if held := own.Key(public); login.Kind == identity.Managed && (held == nil || held.State == keyring.Imported) {
		records, err := ring.Recent(ctx)
		if err != nil {
			return nil, err
		}
		formers = slices.DeleteFunc(records, func(r *keyring.Record) bool { return r.Key(public) == nil })
		slices.SortFunc(formers, func(a, b *keyring.Record) int { return b.Updated.Compare(a.Updated) })
	}
	return func(r *keyring.Record) {
		if isNew && info.Route.HostKeyAlias != "" {
			prefer(r, info.Route)
		}
		for _, former := range formers {
			r.AddKey(*former.Key(public))
			if former.Key(public).State != keyring.Imported {
				r.Key(public).State = keyring.Current
				takeOver(r, former, here)
			}
		}
		if key := r.Key(public); key != nil {
			key.HostKey = here
		}
	}, nil
}

// takeOver gives r the rest of what former knows of a machine. Archived keys come
// too, since a restored backup brings one back. None is left to be installed:
// former may be out of date, and the key revoked since.
func takeOver(r, former *keyring.Record, machine keyring.PublicKey) {
	var keys []keyring.Key
	for _, key := range former.Keys {
		switch key.State {
		case keyring.Current:
			key.State = keyring.Archived
		case keyring.Pending:
			key.State = keyring.Retiring
		default:
		}
		if r.Key(key.Public) == nil && cmp.Or(key.HostKey, machine) == machine {
			keys = append(keys, key)
		}
	}
	r.Keys = append(keys, r.Keys...)
	for _, key := range former.Rescue {
		if !slices.Contains(r.Rescue, key) {
			r.Rescue = append(r.Rescue, key)
		}
	}
	if b := former.Bootstrap; b != nil && r.Bootstrap == nil {
		r.Bootstrap = new(*b) // former is shared
	}
	r.TwoKeys = r.TwoKeys || former.TwoKeys
}

// machineOf returns a host key in the form that outlasts a renewed certificate.
func machineOf(hostKey ssh.PublicKey) keyring.PublicKey {
	return keyring.PublicKeyOf(pubkey.Plain(hostKey))
}

// sighting returns an edit of own, the record of conn's host, that notes the name
// and the way in by which conn got there.
func sighting(ctx context.Context, ring *keyring.Keyring, own *keyring.Record, conn *sshure.Conn) (func(*keyring.Record), error) {
	target, err := conn.Client().Resolve(ctx, conn.Host())
	if err != nil {
		return nil, err
	}
	name, err := describe(ctx, plainSSH(conn.Client()), own, conn.Host().Name, target)
	if err == nil {
		name, err = yield(ctx, conn, ring, own, name)
	}
	if err != nil {
		return nil, err
	}
	inherit, err := inheritance(ctx, ring, own, conn)
	return func(r *keyring.Record) {
		inherit(r)
		r.AddName(name)
	}, err
}
