package bench

import (
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

func BenchmarkStandIn(b *testing.B) {
	onBothLinks(b, sshuretest.Config{}, func(r *rig) {
		r.compare(row{work: "one command through sshure ssh", near: 1, far: 1},
			contender{"sshure", func() { r.expectGreetings(r.sshure("ssh", "h", greet), 1) }},
			contender{"ssh", func() { r.expectGreetings(r.ssh("h", greet), 1) }})

		ours := testbin.Path(r.b) + " ssh -F " + r.home.Config
		echo := func(ssh string) func() {
			return func() { r.expect(r.shell(`head -c 50000000 /dev/zero | `+ssh+` h cat | wc -c`), "50000000\n") }
		}
		r.compare(row{work: "50 MB there and back through sshure ssh", near: 1, far: 1, runs: 3},
			contender{"sshure", echo(ours)}, contender{"ssh", echo("$SSH")})
	})
}
