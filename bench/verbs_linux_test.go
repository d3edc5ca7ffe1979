package bench

import (
	"context"
	"flag"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/access"
	"github.com/sshure/sshure/doctor"
	"github.com/sshure/sshure/sshuretest"
	"github.com/sshure/sshure/transfer"
)

var (
	sizes = flag.String("hosts", "1,100", "the numbers of hosts for Verbs")
	verbs = flag.String("verbs", "", "the verbs for Verbs, in place of all; those after adopt need it")
)

// A verb is one job, as the binary and as the library do it.
type verb struct {
	name    string
	args    []string
	library func(context.Context, *sshure.Client, []sshure.Host) error // nil if only the binary has it
}

// BenchmarkVerbs times each verb on hosts that have an account each. It has no
// peers: it is for finding work that grows faster than the fleet.
func BenchmarkVerbs(b *testing.B) {
	for size := range strings.SplitSeq(*sizes, ",") {
		b.Run(size, func(b *testing.B) {
			n, err := strconv.Atoi(size)
			if err != nil {
				b.Fatal(err)
			}
			own, leaver := sshuretest.NewKey(b, sshuretest.Ed25519), sshuretest.NewKey(b, sshuretest.Ed25519)
			var config sshuretest.Config
			for _, name := range numbered("u", n) {
				config.Accounts = append(config.Accounts, sshuretest.Account{Name: name, Keys: []*sshuretest.Key{own}})
			}
			onBothLinks(b, config, func(r *rig) {
				hosts := r.fleet(n)
				for i := range hosts {
					hosts[i] = config.Accounts[i].Name + "@" + hosts[i]
				}
				for _, v := range r.verbs(leaver) {
					if *verbs == "" || slices.Contains(strings.Split(*verbs, ","), v.name) {
						r.timeVerb(v, hosts, leaver)
					}
				}
			})
		})
	}
}

func (r *rig) verbs(leaver *sshuretest.Key) []verb {
	tree, pulled := filepath.Join(r.home.Dir, "tree"), filepath.Join(r.home.Dir, "pulled")
	r.shell(`mkdir -p tree/sub; for i in $(seq 20); do head -c $((i * i * 97)) /dev/urandom >tree/sub/$i; done`)
	var revoked access.KeySet
	r.must(revoked.Add(leaver.Path))
	type (
		hosts = []sshure.Host
		job   = func(context.Context, *sshure.Client, hosts) error
	)
	onEach := func(work func(context.Context, *sshure.Conn) error) job {
		return func(ctx context.Context, client *sshure.Client, all hosts) error {
			return firstError(sshure.Each(ctx, client, all, func(ctx context.Context, conn *sshure.Conn) (bool, error) { return true, work(ctx, conn) }))
		}
	}
	return []verb{
		{"trust", nil, nil},
		{"doctor", nil, onEach(func(ctx context.Context, conn *sshure.Conn) error {
			_, err := doctor.CheckConn(ctx, conn, doctor.Options{})
			return err
		})},
		{"run", []string{"--", greet}, onEach(func(ctx context.Context, conn *sshure.Conn) error { return conn.Line(ctx, greet).Run() })},
		{"wait", nil, func(ctx context.Context, client *sshure.Client, all hosts) error {
			return firstError(sshure.EachHost(ctx, client.Pace, all, func(ctx context.Context, host sshure.Host) (bool, error) {
				conn, err := access.Wait(ctx, client, host)
				if err != nil {
					return false, err
				}
				return true, conn.Close()
			}))
		}},
		{"push", []string{"--", tree, "tree"}, onEach(func(ctx context.Context, conn *sshure.Conn) error {
			_, err := transfer.Push(ctx, conn, tree, "second", transfer.Options{})
			return err
		})},
		{"pull", []string{"--", "tree", pulled}, onEach(func(ctx context.Context, conn *sshure.Conn) error {
			_, err := transfer.Pull(ctx, conn, "tree", filepath.Join(r.home.Dir, conn.Target().Settings.User), transfer.Options{})
			return err
		})},
		{"adopt", nil, func(ctx context.Context, client *sshure.Client, all hosts) error {
			r.must(os.RemoveAll(r.home.State))
			return firstError(access.Adopt(ctx, client, all, access.Options{}))
		}},
		{"rotate", nil, func(ctx context.Context, client *sshure.Client, all hosts) error {
			return firstError(access.Rotate(ctx, client, all, access.Options{}))
		}},
		{"revoke", []string{"--key", leaver.Path}, func(ctx context.Context, client *sshure.Client, all hosts) error {
			return firstError(access.Revoke(ctx, client, all, revoked, access.Options{}))
		}},
		{"keys", nil, onEach(func(ctx context.Context, conn *sshure.Conn) error {
			_, err := access.Who(ctx, conn, false)
			return err
		})},
		{"guard", []string{"--", "touch guarded"}, onEach(func(ctx context.Context, conn *sshure.Conn) error {
			_, err := access.Guard(ctx, conn, access.Change{Apply: access.Line("touch guarded")})
			return err
		})},
		{"gateway", []string{"--", "true"}, nil},
		{"state export", nil, nil},
		{"state import", nil, nil},
		{"state forget", nil, nil},
	}
}

func firstError[T any](results iter.Seq[sshure.Result[T]]) error {
	for result := range results {
		if result.Err != nil {
			return fmt.Errorf("%s: %w", result.Host.Name, result.Err)
		}
	}
	return nil
}

// timeVerb adds a line with the wall time and the controller's processor time.
func (r *rig) timeVerb(v verb, hosts []string, leaver *sshuretest.Key) {
	args, prepare := slices.Concat(hosts, v.args), func() {}
	switch v.name {
	case "trust":
		r.must(os.Truncate(r.home.KnownHosts, 0))
	case "revoke":
		prepare = func() {
			r.sshd.Run(`for f in /home/*/.ssh/authorized_keys; do printf %s "$1" >>"$f"; done`, leaver.Authorized())
		}
	case "state export":
		args = []string{"exported"}
	case "state import":
		args = []string{"exported", "--state", "imported"}
	}
	measure := func(cpu func() time.Duration, work func()) string {
		prepare()
		start, used := time.Now(), cpu()
		work()
		return fmt.Sprintf("%s (CPU %s)", seconds(time.Since(start)), seconds(cpu()-used))
	}
	cli, library := measure(childrenCPU, func() { r.sshure(v.name, args...) }), ""
	if v.library != nil {
		library = "library " + measure(func() time.Duration { return cpuOf(syscall.RUSAGE_SELF) }, func() {
			client := r.client()
			defer client.Close()
			r.must(v.library(r.b.Context(), client, sshure.Hosts(hosts...)))
		})
	}
	r.addLine(fmt.Sprintf("%s, %d hosts", v.name, len(hosts)), cli, library, "", "")
}
