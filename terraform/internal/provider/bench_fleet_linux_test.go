package provider_test

import (
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sshure/sshure/internal/testnet"
	"github.com/sshure/sshure/sshuretest"
)

var (
	fleetSize   = flag.Int("hosts", 1, "how many hosts BenchmarkFleet works on")
	parallelism = flag.Int("parallelism", 10, "OpenTofu's flag, for BenchmarkFleet")
)

// BenchmarkFleet times all that the provider offers, near and 50 ms away:
//
//	go test -c && unshare --net ./provider.test -test.run '^$' -test.bench Fleet -test.benchtime 1x -hosts 1000
func BenchmarkFleet(b *testing.B) {
	n := *fleetSize
	b.Run("floor", func(b *testing.B) {
		p := newIdleProject(b, fmt.Sprintf(`for_each = toset(formatlist("h%%d", range(%d)))`, n))
		p.timed(b, "apply", apply, fmt.Sprint(n, " added"))
		p.timed(b, "plan", plan, "No changes")
	})
	for _, kind := range []struct{ name, body string }{
		{"check", `data "sshure_check" "x" { hosts = local.hosts }`},
		{"gateway", `ephemeral "sshure_gateway" "x" { hosts = local.hosts }`},
		{"tunnel", `ephemeral "sshure_tunnel" "x" {` + eachHost + `remote = "localhost:80"` + "\n}"},
		{"file", `resource "sshure_file" "x" {` + eachHost + `path = each.key` + "\n" + `content = "text"` + "\n}"},
		{"command", `resource "sshure_command" "x" {` + eachHost + `create = "uname"` + "\n}"},
		{"access", `resource "sshure_access" "x" {` + eachHost + `rotation = var.rotation` + "\n}"},
	} {
		for _, link := range []string{"near", "far"} {
			b.Run(kind.name+"/"+link, func(b *testing.B) {
				p := newFleet(b, n, link == "far")
				p.write("variable \"rotation\" { default = 1 }\nlocals { hosts = formatlist(\"h%%d\", range(%d)) }\n%s", n, kind.body)
				if !strings.HasPrefix(kind.body, "resource") {
					p.timed(b, "plan", "plan", "sshure_"+kind.name+".x")
					return
				}
				p.timed(b, "apply", apply, fmt.Sprint(n, " added"))
				p.timed(b, "plan", plan, "No changes")
				if kind.name == "access" {
					p.timed(b, "rotate", apply+" -var rotation=2", fmt.Sprint(n, " changed"))
				}
			})
		}
	}
}

const eachHost = "\nfor_each = toset(local.hosts)\nhost = each.key\n"

// newFleet returns a project whose hosts h0, h1... are one sshd. Each has an
// address and an account of its own, so that no two share a key file.
func newFleet(b *testing.B, n int, far bool) *project {
	key := sshuretest.NewKey(b, sshuretest.Ed25519)
	accounts := make([]sshuretest.Account, n)
	for i := range accounts {
		accounts[i] = sshuretest.Account{Name: fmt.Sprint("h", i), Keys: []*sshuretest.Key{key}}
	}
	sshd := testnet.NewSSHD(b, sshuretest.Config{Accounts: accounts, Lines: []string{"MaxStartups 1000"}})
	p := newProject(b)
	p.settings = fmt.Sprintf("state = %q", filepath.Join(p.Dir, "keys"))
	var config, known []string
	for i, account := range accounts {
		address := testnet.Address(i, far)
		config = append(config, "Host "+account.Name, "HostName "+address, fmt.Sprint("Port ", sshd.Port), "User "+account.Name, "IdentityFile "+key.Path)
		known = append(known, strings.Replace(sshd.KnownHost(), "127.0.0.1", address, 1))
	}
	p.Append(config...)
	p.Trust(strings.Join(known, ""))
	return p
}

// timed runs a command once, since each changes what the next one finds.
func (p *project) timed(b *testing.B, metric, command, want string) {
	start := time.Now()
	p.tofu(fmt.Sprint(command, " -parallelism=", *parallelism), 0, want)
	b.ReportMetric(time.Since(start).Seconds(), "s/"+metric)
	b.ReportMetric(0, "ns/op")
}
