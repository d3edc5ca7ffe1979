package bench

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/sshuretest"
)

// copyID replaces the key in the agent with the key $1 on each of the other
// arguments. Its removal doubles as a proof of the new key.
const copyID = `new=$1 old=$2; shift 2
printf '%s\n' "$@" | xargs -P 64 -I{} sh -ec '
	ssh-copy-id -F copy-id -i "$2" "$1" >/dev/null 2>&1
	ssh -F copy-id -o IdentitiesOnly=yes -i "$2" "$1" "sed -i \"\\#$3#d\" .ssh/authorized_keys"' sh {} "$new" "$old"`

func BenchmarkRotate(b *testing.B) {
	const n = 50
	first := sshuretest.NewKey(b, sshuretest.Ed25519)
	var config sshuretest.Config
	ours, theirs := numbered("ours", n), numbered("theirs", n)
	for _, name := range append(theirs, ours...) {
		config.Accounts = append(config.Accounts, sshuretest.Account{Name: name, Keys: []*sshuretest.Key{first}})
	}
	onBothLinks(b, config, func(r *rig) {
		var hosts, peerHosts []string
		for i, name := range r.fleet(n) {
			hosts, peerHosts = append(hosts, ours[i]+"@"+name), append(peerHosts, theirs[i]+"@"+name)
		}
		r.sshure("adopt", append(hosts, "--retire")...)

		// ssh-copy-id would take a key from the config for the new one, so its
		// old key is in an agent.
		agent := sshuretest.NewAgent(r.b)
		r.shell(`{ echo "IdentityAgent $1"; echo IdentityFile none; grep -v Include "$TUNED"; grep -v IdentityFile "$2"; } >copy-id`, agent.Socket, r.home.Config)
		old, next := first, first
		var keys string
		r.compare(row{
			work: "rotate a key on 50 hosts", near: 2, far: 2, runs: 3,
			before: func() { keys = r.sshd.Run("cat /home/*/.ssh/authorized_keys") },
			check: func() {
				replaced, now := 0, r.sshd.Run("cat /home/*/.ssh/authorized_keys")
				for line := range strings.Lines(now) {
					if !strings.Contains(keys, line) {
						replaced++
					}
				}
				r.expect(fmt.Sprint(replaced, strings.Count(now, "\n")), strconv.Itoa(n)+" "+strconv.Itoa(2*n))
			},
		},
			contender{"sshure", func() { r.sshure("rotate", hosts...) }},
			contender{"ssh-copy-id in parallel, then sed", func() {
				old, next = next, sshuretest.NewKey(r.b, sshuretest.Ed25519)
				r.must(agent.RemoveAll())
				agent.AddKey(old)
				r.shell(copyID, append([]string{next.Path, strings.Fields(old.Authorized())[1]}, peerHosts...)...)
			}})
		// A rotation needs three logins, one after the other. This is what sshd alone makes them cost.
		r.compare(row{work: "three logins that do nothing, on each of those hosts", runs: 3}, contender{"sshure", func() {
			client := r.client()
			defer client.Close()
			r.must(firstError(sshure.EachHost(r.b.Context(), sshure.Pace{}, sshure.Hosts(hosts...), func(ctx context.Context, host sshure.Host) (bool, error) {
				for range 3 {
					conn, err := client.LoginHost(ctx, host)
					if err != nil {
						return false, err
					}
					if err := errors.Join(conn.Line(ctx, "exit 0").Run(), conn.Close()); err != nil {
						return false, err
					}
				}
				return true, nil
			})))
		}})
	})
}
