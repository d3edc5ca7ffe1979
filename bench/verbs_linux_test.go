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
	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/internal/testnet"
	"github.com/sshure/sshure/sshconfig"
	"github.com/sshure/sshure/sshuretest"
	"github.com/sshure/sshure/transfer"
	"github.com/sshure/sshure/tunnel"
)

var (
	sizes   = flag.String("hosts", "1,100", "the numbers of hosts for Verbs")
	verbs   = flag.String("verbs", "", "the verbs for Verbs, in place of all; rotate and the state verbs need adopt")
	library = flag.Bool("library", true, "whether the library has a turn in Verbs")
)

// A verb is one job, as the binary and as the library do it.
type verb struct {
	name    string
	args    []string
	library job // nil if only the binary has it
	// before and check run around each turn, and are not timed. prints is part of the binary's output.
	before, check func()
	prints        string
}

type job = func(context.Context, *sshure.Client) error

// BenchmarkVerbs times each verb on hosts that have an account each. It has no
// peers: it is for finding work that grows faster than the fleet.
func BenchmarkVerbs(b *testing.B) {
	for size := range strings.SplitSeq(*sizes, ",") {
		b.Run(size, func(b *testing.B) {
			n, err := strconv.Atoi(size)
			if err != nil {
				b.Fatal(err)
			}
			own := sshuretest.NewKey(b, sshuretest.Ed25519)
			var config sshuretest.Config
			for _, name := range numbered("u", n) {
				config.Accounts = append(config.Accounts, sshuretest.Account{Name: name, Keys: []*sshuretest.Key{own}})
			}
			onBothLinks(b, config, func(r *rig) {
				r.fleet(n)
				m := newMachines(r, n)
				for _, v := range slices.Concat(r.singleVerbs(), r.accountVerbs(n), m.nixosVerbs(), m.rebootVerbs(), m.proxmoxVerbs(), r.rkeVerbs(n)) {
					if *verbs == "" || slices.Contains(strings.Split(*verbs, ","), v.name) {
						r.timeVerb(v, n)
					}
				}
			})
		})
	}
}

// logins returns the fleet's first n hosts, each with the user of its number.
func logins(user string, n int) []string {
	hosts := numbered("h", n)
	for i, name := range numbered(user, n) {
		hosts[i] = name + "@" + hosts[i]
	}
	return hosts
}

// singleVerbs work on one host, or none. A fleet only makes their files longer.
func (r *rig) singleVerbs() []verb {
	local := fmt.Sprint("127.0.0.1:", sshuretest.FreePort(r.b))
	forward := func(ctx context.Context, client *sshure.Client) error {
		spec, err := sshconfig.ParseForward(sshconfig.LocalForward, local+":"+r.sshd.Addr())
		r.must(err)
		t, err := tunnel.Open(ctx, client, sshure.Host{Name: "h1"}, tunnel.Hooks{}, spec)
		if err != nil {
			return err
		}
		defer t.Close()
		r.expect(r.output(r.home.Command("bash", "-c", readBanner(local))), "SSH-2.0")
		return nil
	}
	return []verb{
		{name: "config", args: []string{"h1"}, prints: testnet.Address(0, r.far), library: func(ctx context.Context, client *sshure.Client) error {
			_, err := client.Resolve(ctx, sshure.Host{Name: "h1"})
			return err
		}},
		{name: "ssh", args: []string{"h1", greet}, prints: "greetings"},
		{name: "tunnel", args: []string{"h1", "-L", local + ":" + r.sshd.Addr(), "--", "bash", "-c", readBanner(local)}, prints: "SSH-2.0", library: forward},
		{name: "demo", prints: "All three stories went as told."},
	}
}

func readBanner(address string) string {
	return "head -c 7 </dev/tcp/" + strings.Replace(address, ":", "/", 1)
}

// accountVerbs need no root.
func (r *rig) accountVerbs(n int) []verb {
	names := logins("u", n)
	hosts := sshure.Hosts(names...)
	on := func(args ...string) []string { return slices.Concat(names, args) }
	tree, pulled := filepath.Join(r.home.Dir, "tree"), filepath.Join(r.home.Dir, "pulled")
	r.shell(`mkdir -p tree/sub; for i in $(seq 20); do head -c $((i * i * 97)) /dev/urandom >tree/sub/$i; done`)
	leaver := sshuretest.NewKey(r.b, sshuretest.Ed25519)
	var revoked access.KeySet
	r.must(revoked.Add(leaver.Path))
	authorize := func() {
		r.sshd.Run(`for f in /home/u*/.ssh/authorized_keys; do printf %s "$1" >>"$f"; done`, leaver.Authorized())
	}
	return []verb{
		{name: "trust", args: names, before: func() { r.must(os.Truncate(r.home.KnownHosts, 0)) }},
		{name: "doctor", args: names, library: onEach(hosts, func(ctx context.Context, conn *sshure.Conn) error {
			_, err := doctor.CheckConn(ctx, conn, doctor.Options{})
			return err
		})},
		{name: "run", args: on("--", greet), library: onEach(hosts, func(ctx context.Context, conn *sshure.Conn) error { return conn.Line(ctx, greet).Run() })},
		{name: "wait", args: names, library: func(ctx context.Context, client *sshure.Client) error {
			return firstError(sshure.EachHost(ctx, client.Pace, hosts, func(ctx context.Context, host sshure.Host) (bool, error) {
				conn, err := access.Wait(ctx, client, host)
				if err != nil {
					return false, err
				}
				return true, conn.Close()
			}))
		}},
		{name: "push", args: on("--", tree, "tree"), library: onEach(hosts, func(ctx context.Context, conn *sshure.Conn) error {
			_, err := transfer.Push(ctx, conn, tree, "second", transfer.Options{})
			return err
		})},
		{name: "pull", args: on("--", "tree", pulled), library: onEach(hosts, func(ctx context.Context, conn *sshure.Conn) error {
			_, err := transfer.Pull(ctx, conn, "tree", filepath.Join(r.home.Dir, conn.Target().Settings.User), transfer.Options{})
			return err
		})},
		{name: "adopt", args: names, before: r.forgetKeys, library: func(ctx context.Context, client *sshure.Client) error {
			return firstError(access.Adopt(ctx, client, hosts, access.Options{}))
		}},
		{name: "rotate", args: names, library: func(ctx context.Context, client *sshure.Client) error {
			return firstError(access.Rotate(ctx, client, hosts, access.Options{}))
		}},
		{name: "revoke", args: on("--key", leaver.Path), before: authorize, library: func(ctx context.Context, client *sshure.Client) error {
			return firstError(access.Revoke(ctx, client, hosts, revoked, access.Options{}))
		}},
		{name: "keys", args: names, library: onEach(hosts, func(ctx context.Context, conn *sshure.Conn) error {
			_, err := access.Who(ctx, conn, false)
			return err
		})},
		{name: "guard", args: on("--", "touch guarded"), library: onEach(hosts, func(ctx context.Context, conn *sshure.Conn) error {
			_, err := access.Guard(ctx, conn, access.Change{Apply: access.Line("touch guarded")})
			return err
		})},
		{name: "gateway", args: on("--", "true")},
		{name: "state export", args: []string{"exported"}},
		{name: "state import", args: []string{"exported", "--state", "imported"}},
		{name: "state forget", args: names},
	}
}

func (r *rig) forgetKeys() { r.must(os.RemoveAll(r.home.State)) }

func onEach(hosts []sshure.Host, work func(context.Context, *sshure.Conn) error) job {
	return func(ctx context.Context, client *sshure.Client) error {
		return firstError(sshure.Each(ctx, client, hosts, func(ctx context.Context, conn *sshure.Conn) (bool, error) { return true, work(ctx, conn) }))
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
func (r *rig) timeVerb(v verb, hosts int) {
	measure := func(cpu func() time.Duration, work func()) string {
		if v.before != nil {
			v.before()
		}
		start, used := time.Now(), cpu()
		work()
		figures := fmt.Sprintf("%s (CPU %s)", seconds(time.Since(start)), seconds(cpu()-used))
		if v.check != nil {
			v.check()
		}
		return figures
	}
	var used time.Duration // not childrenCPU, which jumps when an earlier host is reaped
	cli, second := measure(func() time.Duration { return used }, func() {
		cmd := testbin.Command(r.b, r.home, v.name, v.args...)
		if out := r.output(cmd); !strings.Contains(out, v.prints) {
			r.b.Fatalf("%s: want %q in %.200q", v.name, v.prints, out)
		}
		used = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}), ""
	if v.library != nil && *library {
		second = "library " + measure(func() time.Duration { return cpuOf(syscall.RUSAGE_SELF) + childrenCPU() }, func() {
			client := r.client()
			defer client.Close()
			r.must(v.library(r.b.Context(), client))
		})
	}
	r.addLine(fmt.Sprintf("%s, %d hosts", v.name, hosts), cli, second, "", "")
}
