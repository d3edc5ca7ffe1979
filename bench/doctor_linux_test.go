package bench

import (
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

// Hosts that are dead or silent should add no more than one login time-out.
func BenchmarkDoctor(b *testing.B) {
	const timeout = 10 * time.Second
	onBothLinks(b, sshuretest.Config{}, func(r *rig) {
		silent, err := net.Listen("tcp", ":0") // the kernel takes connections that nobody reads
		if err != nil {
			r.b.Fatal(err)
		}
		defer silent.Close()
		quiet, closed := r.sshd.Endpoint, r.sshd.Endpoint
		quiet.Port, closed.Port = silent.Addr().(*net.TCPAddr).Port, 1
		healthy, mute, dead := r.fleet(180), numbered("silent", 10), numbered("dead", 10)
		r.add(quiet, r.far, mute)
		r.add(closed, r.far, dead)

		doctor := func(hosts []string) time.Duration {
			start := time.Now()
			result := testbin.Run(r.b, r.home, "doctor", slices.Concat(hosts, []string{"--timeout", timeout.String()})...)
			r.expect(strconv.Itoa(strings.Count(result.Stdout, "✓")), strconv.Itoa(len(healthy)))
			return time.Since(start)
		}
		// Last in line is the worst place for the silent ones.
		own, all := doctor(healthy), doctor(slices.Concat(healthy, dead, mute))
		r.addLine("doctor on 200 hosts, 20 of them dead or silent", seconds(all), "the 180 others alone "+seconds(own), "",
			verdict("those plus the "+timeout.String()+" time-out", all <= own+timeout))
	})
}
