package bench

import (
	"testing"

	"github.com/sshure/sshure/internal/testvault"
	"github.com/sshure/sshure/sshuretest"
)

// Vault is near on either link.
func BenchmarkVault(b *testing.B) {
	const state = "--state=vault://secret/sshure"
	var config sshuretest.Config
	key := sshuretest.NewKey(b, sshuretest.Ed25519)
	for _, name := range numbered("u", 200) {
		config.Accounts = append(config.Accounts, sshuretest.Account{Name: name, Keys: []*sshuretest.Key{key}})
	}
	onBothLinks(b, config, func(r *rig) {
		server := testvault.Start(r.b)
		r.home.Setenv("VAULT_ADDR", server.Address())
		r.home.Setenv("VAULT_TOKEN", server.Issue("least", testvault.LeastPolicy))
		hosts := r.fleet(len(config.Accounts))
		for i := range hosts {
			hosts[i] = config.Accounts[i].Name + "@" + hosts[i]
		}
		r.sshure("adopt", append(hosts, "--retire")...)
		r.sshure("state import", state, r.home.State)
		r.compare(row{work: "a command on 200 hosts, with the keys in Vault", runs: 3},
			contender{"sshure", func() { r.expectGreetings(r.sshure("run", append(hosts, state, "--", greet)...), len(hosts)) }},
			contender{"sshure with a folder", r.sshureFleet(hosts).run})
	})
}
