package demo

import (
	"context"
	"os"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/authkeys"

	"github.com/sshure/sshure/sshconfig"
)

type nixopsStory struct {
	host         *host
	provisioning ssh.Signer
}

func (d *Demo) setUpNixOps(ctx context.Context) (err error) {
	s, keyFile := &d.nixops, d.path("provisioning_key")
	if s.provisioning, err = newKey(keyFile); err != nil {
		return err
	}
	s.host, err = d.startHost(ctx, "nixos", hostSpec{
		authorized: s.provisioning.PublicKey(),
		config:     []string{sshconfig.Option(sshconfig.IdentityFile, keyFile)},
	})
	return err
}

func (d *Demo) tellNixOps(ctx context.Context) error {
	s := &d.nixops
	d.heading("1. NixOps: the first deploy removes the key that it came in with")
	d.say("The host takes only its provisioning key. sshure adds a key of its own, and proves it.")
	if err := d.sshure(ctx, []string{"adopt", "nixos"}, 0); err != nil {
		return err
	}

	d.say("\nNow a deploy removes the provisioning key. An ordinary client is locked out:")
	if err := removeKey(s.host.authorizedKeys, s.provisioning.PublicKey()); err != nil {
		return err
	}
	if err := d.ordinary(s.host, ssh.PublicKeys(s.provisioning), false); err != nil {
		return err
	}
	d.say("\nsshure offers every key that it has:")
	return d.sshure(ctx, []string{"run", "nixos", "--", "echo", "still", "in"}, 0, "still in")
}

func removeKey(file string, key ssh.PublicKey) error {
	content, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	return write(file, authkeys.File(content).Remove(key))
}
