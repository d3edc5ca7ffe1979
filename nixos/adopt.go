package nixos

import (
	"context"
	"errors"
	"slices"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/access"
	"github.com/sshure/sshure/keyring"
)

func (d *deploy) record(ctx context.Context) (*keyring.Record, error) {
	ring, err := d.host.Client().State()
	if err != nil {
		return nil, err
	}
	return ring.Get(ctx, d.host.Target().Ref)
}

// adopt gives the host a key of ours that the new system cannot take away. A
// host that takes only declared keys is left to the preflight.
func (d *deploy) adopt(ctx context.Context) error {
	record, err := d.record(ctx)
	if err != nil {
		return err
	}
	used := d.host.Info().Credential.Key
	if used != nil && slices.ContainsFunc(record.In(keyring.Current), func(k keyring.Key) bool { return k.Public == keyring.PublicKeyOf(used) }) {
		return nil
	}
	d.say("adopting")
	for result := range access.Adopt(ctx, d.host.Client(), []sshure.Host{d.host.Host()}, access.Options{Sudo: d.Sudo}) {
		err = result.Err
	}
	if errors.Is(err, access.ErrReadOnly) {
		d.warn("the host was not adopted, since it takes only declared keys (see `sshure nixos module`)")
		return nil
	}
	return err
}
