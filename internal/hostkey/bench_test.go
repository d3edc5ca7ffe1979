package hostkey_test

import (
	"fmt"
	"strings"
	"testing"

	xknownhosts "golang.org/x/crypto/ssh/knownhosts"

	"github.com/sshure/sshure/internal/hostkey"
	"github.com/sshure/sshure/sshconfig"
	"github.com/sshure/sshure/sshuretest"
)

// BenchmarkFleet reads an ssh_config of 10,000 blocks and a known_hosts of
// 10,000 lines, then resolves hosts and checks their keys.
func BenchmarkFleet(b *testing.B) {
	for _, c := range []struct {
		form  string
		hosts int
	}{{"plain", 1}, {"plain", 10_000}, {"hashed", 1}, {"hashed", 1000}} {
		b.Run(fmt.Sprintf("%s/%d", c.form, c.hosts), func(b *testing.B) {
			home, key := sshuretest.NewHome(b), sshuretest.NewKey(b, sshuretest.Ed25519)
			var blocks []string
			var known strings.Builder
			for i := range 10_000 {
				name := fmt.Sprintf("host%d.example.com", i)
				blocks = append(blocks, fmt.Sprint("Host h", i), "HostName "+name, "User deploy")
				if c.form == "hashed" {
					name = xknownhosts.HashHostname(name)
				}
				known.WriteString(name + " " + key.Authorized())
			}
			home.Append(blocks...)
			home.Trust(known.String())
			for b.Loop() {
				config, err := sshconfig.Load(home.Config)
				if err != nil {
					b.Fatal(err)
				}
				var verifier hostkey.Verifier
				for i := range c.hosts {
					settings, err := config.Resolve(b.Context(), sshconfig.Query{Host: fmt.Sprint("h", i)})
					if err != nil {
						b.Fatal(err)
					}
					check, err := verifier.For(b.Context(), settings, hostkey.Options{})
					if err == nil {
						err = check.Verify(nil, key.PublicKey())
					}
					if err != nil {
						b.Fatal(err)
					}
				}
			}
		})
	}
}
