package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"sync/atomic"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/server"
	"github.com/sshure/sshure/sshconfig"
)

const inventory = `hosts:
  pve1: {}
  pve2: {password_file: pve2.password}
  pve3: {password_file: pve3.password}
`

type proxmoxStory struct {
	nodes     [3]*host
	passwords [3]string    // the first node has none
	strays    atomic.Int32 // passwords sent to a node that they do not belong to
}

func (d *Demo) setUpProxmox(ctx context.Context) error {
	s, keyFile := &d.proxmox, d.path("pve_key")
	key, err := newKey(keyFile)
	if err != nil {
		return err
	}
	for i, name := range []string{"pve1", "pve2", "pve3"} {
		spec := hostSpec{authorized: key.PublicKey(), config: []string{sshconfig.Option(sshconfig.IdentityFile, keyFile)}}
		if i > 0 {
			s.passwords[i] = rand.Text()
			spec = hostSpec{password: s.passwords[i], Practice: server.Practice{PasswordsOnly: true, SawPassword: func(sent string) {
				if sent != s.passwords[i] {
					s.strays.Add(1)
				}
			}}}
			if err := write(d.path(name+".password"), []byte(spec.password+"\n")); err != nil {
				return err
			}
		}
		if s.nodes[i], err = d.startHost(ctx, name, spec); err != nil {
			return err
		}
	}
	return write(d.path("hosts.yml"), []byte(inventory))
}

func (d *Demo) tellProxmox(ctx context.Context) error {
	s := &d.proxmox
	d.heading("2. Proxmox: one node takes only keys, and the others each have their own password")
	d.say("An ordinary client has one password for the cluster:")
	for i, node := range s.nodes {
		if err := d.ordinary(node, ssh.Password(s.passwords[1]), i == 1); err != nil {
			return err
		}
	}
	if s.strays.Swap(0) > 0 {
		d.say("It has also shown pve2's password to pve3.")
	}

	d.say("\nsshure tries keys first, and then each node's own password:")
	if err := d.sshure(ctx, []string{"run", "--inventory", "hosts.yml", "all", "--", "echo", "ready"}, 0, "pve1", "pve2", "pve3"); err != nil {
		return err
	}
	if s.strays.Load() > 0 {
		return errors.New("a node was sent another's password")
	}
	d.say("No node saw another's password.")
	return nil
}
