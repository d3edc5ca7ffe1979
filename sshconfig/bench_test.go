package sshconfig_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sshure/sshure/sshconfig"
)

// Each round loads 10,000 blocks and resolves 10,000 hosts against them.
func BenchmarkFleet(b *testing.B) {
	const hosts = 10_000
	for name, header := range map[string]string{
		"names":     "Host web%d.dc",
		"wildcards": "Host web%d.* *.rack%[1]d",
		"match":     "Match originalhost web%d.dc user *",
	} {
		var text strings.Builder
		for i := range hosts {
			fmt.Fprintf(&text, header+"\n HostName 10.0.%[2]d.%[3]d\n Port 2222\n IdentityFile ~/.ssh/%%n\n", i, i/256, i%256)
		}
		path := write(b, b.TempDir(), "config", text.String()+"Host *\n User ops\n Ciphers ^aes256-ctr\n")
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				config, err := sshconfig.Load(path)
				if err != nil {
					b.Fatal(err)
				}
				for i := range hosts {
					if s, err := config.Resolve(b.Context(), sshconfig.Query{Host: fmt.Sprintf("web%d.dc", i)}); err != nil || s.Port != 2222 {
						b.Fatal(s, err)
					}
				}
			}
		})
	}
}
