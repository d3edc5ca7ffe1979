package bench

import (
	"bufio"
	"fmt"
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

// The same ssh goes through the gateway and straight to the host.
func BenchmarkGateway(b *testing.B) {
	onBothLinks(b, sshuretest.Config{}, func(r *rig) {
		gateway := testbin.Command(r.b, r.home, "gateway", "h", "--", "sh", "-c", `
			echo "-o HostName=$SSHURE_GATEWAY_HOST -p $SSHURE_GATEWAY_PORT -l h -i $SSHURE_GATEWAY_KEY" \
				"-o UserKnownHostsFile=$SSHURE_GATEWAY_KNOWN_HOSTS"; exec sleep infinity`)
		gateway.Env = append(gateway.Env, "TMPDIR="+r.home.Dir)
		stdout, err := gateway.StdoutPipe()
		r.must(err)
		sshuretest.Background(r.b, gateway)
		flags, err := bufio.NewReader(stdout).ReadString('\n')
		r.must(err)
		compare := func(work, script, want string) {
			with := func(name, flags string) contender {
				return contender{name, func() { r.expect(r.shell(`SSH="$SSH $1"; `+script, flags), want) }}
			}
			r.compare(row{work: work}, with("sshure", flags), with("direct", ""))
		}

		const times = 10
		compare(fmt.Sprint(times, " ssh logins through the gateway"),
			fmt.Sprintf("for i in $(seq %d); do $SSH h %s; done", times, greet), strings.Repeat("greetings\n", times))
		size := 512 << 20
		if r.far {
			size = 32 << 20
		}
		compare(fmt.Sprintf("%d MiB up through the gateway", size>>20),
			fmt.Sprintf("head -c %d /dev/zero | $SSH h wc -c", size), fmt.Sprintln(size))
		compare(fmt.Sprintf("%d MiB down through the gateway", size>>20),
			fmt.Sprintf("$SSH h head -c %d /dev/zero | wc -c", size), fmt.Sprintln(size))
	})
}
