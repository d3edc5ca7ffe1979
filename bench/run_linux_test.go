package bench

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/internal/testnet"
	"github.com/sshure/sshure/sshuretest"
)

// greet is as cheap as true, being built in, and shows that each host ran it.
const greet = "echo greetings"

func (r *rig) expectGreetings(output string, n int) {
	r.b.Helper()
	r.expect(strconv.Itoa(strings.Count(output, "greetings\n")), strconv.Itoa(n))
}

func (r *rig) sshureFleet(hosts []string) contender {
	return contender{"sshure", func() { r.expectGreetings(r.sshure("run", append(hosts, "--", greet)...), len(hosts)) }}
}

func (r *rig) pssh(name string, hosts []string) contender {
	list := r.home.WriteFile("hosts", strings.Join(hosts, "\n")+"\n")
	return contender{name, func() {
		r.expectGreetings(r.shell(`parallel-ssh -h "$1" -p 64 -x "-F $TUNED" -i "$2"`, list, greet), len(hosts))
	}}
}

func BenchmarkFleet(b *testing.B) {
	onBothLinks(b, sshuretest.Config{}, func(r *rig) {
		hosts := r.fleet(200)
		list := strings.Join(hosts, ",")
		r.compare(row{work: "a command on 200 hosts", near: 1.5, far: 1.5, cpu: 10, runs: 3},
			r.sshureFleet(hosts),
			r.pssh("pssh", hosts),
			contender{"clush", func() {
				r.expectGreetings(r.shell(`clush -S -n -f 64 -o "-F $TUNED" -w "$1" "$2"`, list, greet), len(hosts))
			}},
			// pdsh looks for its modules in /usr, which only the host's view has.
			contender{"pdsh", func() {
				pdsh := r.sshd.Command("env", "PDSH_SSH_ARGS=-F "+r.tuned, "pdsh", "-S", "-R", "ssh", "-f", "64", "-l", r.sshd.User, "-w", list, greet)
				r.expectGreetings(r.output(pdsh), len(hosts))
			}})
	})
}

// The hosts are near the bastion on either link.
func BenchmarkBastion(b *testing.B) {
	onBothLinks(b, sshuretest.Config{}, func(r *rig) {
		bastion := testnet.NewSSHD(r.b, sshuretest.Config{})
		r.add(bastion.Endpoint, r.far, []string{"bastion"})
		hosts := numbered("inner", 200)
		r.add(r.sshd.Endpoint, false, hosts, "ProxyJump bastion")
		r.shell(`printf 'Host bastion\nControlPath %s/master\n' "$HOME" >>"$TUNED"`)
		pssh := r.pssh("", hosts)
		r.compare(row{work: "200 hosts through one bastion", near: 2, far: 1.7, runs: 3},
			r.sshureFleet(hosts),
			contender{"pssh with ControlMaster", func() {
				r.shell(`$SSH -MNf bastion >/dev/null 2>&1`)
				defer r.ssh("-O", "exit", "bastion")
				pssh.run()
			}})
	})
}

func BenchmarkCold(b *testing.B) {
	onBothLinks(b, sshuretest.Config{}, func(r *rig) {
		peers := []contender{
			{"ssh", func() { r.expectGreetings(r.output(r.home.Command("ssh", "-F", r.home.Config, "h", greet)), 1) }},
		}
		tuned := contender{"tuned ssh", func() { r.expectGreetings(r.ssh("h", greet), 1) }}
		r.compare(row{work: "one cold command", near: 3, far: 1.25, runs: 9}, r.sshureFleet([]string{"h"}), append(peers, tuned)...)
		r.compare(row{work: "one cold command, from the library", near: 3, far: 1.25, runs: 9}, r.inTurn(1), append(peers, tuned)...)
	})
}

// inTurn logs in through the library and runs n commands, one after another.
func (r *rig) inTurn(n int) contender {
	return contender{"sshure", func() {
		client := r.client()
		defer client.Close()
		conn, err := client.Connect(r.b.Context(), "h")
		r.must(err)
		for range n {
			out, err := conn.Line(r.b.Context(), greet).Output()
			r.must(err)
			r.expect(string(out), "greetings\n")
		}
	}}
}

func BenchmarkInTurn(b *testing.B) {
	onBothLinks(b, sshuretest.Config{}, func(r *rig) {
		r.compare(row{work: "100 commands in turn, from the library", near: 3, far: 2, runs: 3},
			r.inTurn(100),
			contender{"ssh with ControlMaster", func() {
				r.expectGreetings(r.shell(`$SSH -S master -MNf h >/dev/null 2>&1
					trap '$SSH -S master -O exit h' EXIT
					for _ in $(seq 100); do $SSH -S master h "$1"; done`, greet), 100)
			}})
	})
}

func BenchmarkMemory(b *testing.B) {
	const limit = 200
	r := newRig(b, sshuretest.Config{}, false)
	hosts := r.fleet(10_000)
	// The peak in rusage would start from this process's own size.
	const watch = `"$@" >output & pid=$!
		while now=$(awk '/^VmHWM/ { print int($2 / 1024) }' "/proc/$pid/status") && [ "$now" ]; do peak=$now; sleep 0.2; done
		wait "$pid"
		printf %s "$peak"`
	peak, err := strconv.Atoi(r.shell(watch, testbin.Command(b, r.home, "run", append(hosts, "--", greet)...).Args...))
	r.must(err)
	r.expectGreetings(r.shell("cat output"), len(hosts))
	r.addLine("a command on 10,000 hosts, peak memory", fmt.Sprintf("%d MiB", peak), "", "", verdict(fmt.Sprintf("%d MiB", limit), peak < limit))
}
