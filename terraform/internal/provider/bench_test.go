package provider_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/sshuretest"
)

// BenchmarkFiles applies 100 files to 10 hosts, beside the file provisioner and
// beside a provider that does nothing.
func BenchmarkFiles(b *testing.B) {
	ours, theirs, floor := newProject(b), newProject(b), newIdleProject(b, "count = 100")
	var hosts []*sshuretest.SSHD
	var list strings.Builder
	for i := range 10 {
		host := sshuretest.NewSSHD(b, sshuretest.Config{})
		hosts = append(hosts, host)
		ours.Add(fmt.Sprint("h", i), host)
		fmt.Fprintf(&list, "{ port = %d, key = file(%q), host_key = %q },\n", host.Port, host.Key.Path, ssh.MarshalAuthorizedKey(host.HostKey))
	}
	ours.write(`
resource "sshure_file" "f" {
  count   = 100
  host    = "h${count.index %% 10}"
  path    = "/home/alice/file${count.index}"
  content = "text\n"
}`)
	theirs.WriteFile("main.tf", fmt.Sprintf(`
locals {
  hosts = [%s]
}
resource "terraform_data" "f" {
  count = 100
  connection {
    host        = "127.0.0.1"
    user        = "alice"
    port        = local.hosts[count.index %% 10].port
    private_key = local.hosts[count.index %% 10].key
    host_key    = local.hosts[count.index %% 10].host_key
  }
  provisioner "file" {
    destination = "/home/alice/file${count.index}"
    content     = "text\n"
  }
}`, &list))
	took := map[*project]time.Duration{}
	for b.Loop() {
		for _, p := range []*project{ours, theirs, floor} {
			start := time.Now()
			p.tofu(apply, 0, "100 added")
			took[p] += time.Since(start)
			for _, host := range hosts {
				if got := host.Run("cat /home/alice/file* || :; rm -f /home/alice/file*"); p != floor && got != strings.Repeat("text\n", 10) {
					b.Fatalf("a host has %q", got)
				}
			}
			p.must(os.Remove(filepath.Join(p.Dir, "terraform.tfstate")))
		}
	}
	b.ReportMetric(took[ours].Seconds()/float64(b.N), "s/sshure")
	b.ReportMetric(took[theirs].Seconds()/float64(b.N), "s/provisioner")
	b.ReportMetric(took[floor].Seconds()/float64(b.N), "s/floor")
}

func newIdleProject(b *testing.B, instances string) *project {
	p := newProject(b)
	p.WriteFile("main.tf", fmt.Sprintf(`
terraform {
  required_providers {
    web = { source = "sshure/web" }
  }
}
provider "web" {
  address = ""
}
resource "web_idle" "f" {
  %s
}`, instances))
	return p
}
