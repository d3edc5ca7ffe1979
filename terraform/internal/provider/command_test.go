package provider_test

import (
	"os"
	"strings"
	"testing"

	"github.com/sshure/sshure/sshuretest"
)

func TestUnknownOutcomeIsNotRunAgain(t *testing.T) {
	t.Parallel()
	p, host, relay := oneHost(t)
	p.write(`
resource "sshure_command" "once" {
  host    = "web"
  create  = "echo ran >>runs; sleep 100"
  destroy = "echo ran >>undos; sleep 100"
}`)
	cutAt := func(file string) {
		sshuretest.Eventually(t, "the command runs", func() bool {
			_, err := os.Stat(host.Path("/home/alice") + "/" + file)
			return err == nil
		})
		relay.Cut()
	}
	go cutAt("runs")
	p.tofu(apply, 1, "web: unknown", "untaint")
	p.tofu(apply, 1, "web: unknown", "untaint")
	p.tofu("untaint sshure_command.once", 0)
	p.tofu(apply, 0, "1 changed")
	holds(t, host, "cat /home/alice/runs", "ran")

	go cutAt("undos")
	p.tofu(destroy, 1, "web: unknown", "not run again")
	p.tofu(destroy, 0, "1 destroyed")
	holds(t, host, "cat /home/alice/undos", "ran")
}

func TestGuardedCommandIsUndone(t *testing.T) {
	t.Parallel()
	p, host, _ := oneHost(t)
	p.write(`
resource "sshure_command" "lockout" {
  host    = "web"
  create  = ": >~/.ssh/authorized_keys"
  guarded = true
  within  = "3s"
}`)
	p.tofu(apply, 1, "rolled back")
	holds(t, host, "cat /home/alice/.ssh/authorized_keys", strings.TrimSpace(host.Key.Authorized()))
}

func TestGuardsOnOneHostTakeTurns(t *testing.T) {
	t.Parallel()
	p, host, _ := oneHost(t)
	p.write(`
resource "sshure_command" "guarded" {
  count   = 2
  host    = ["web", "alice@web"][count.index]
  create  = "echo begun >>turns; sleep 1; echo ended >>turns"
  guarded = true
}
resource "sshure_access" "web" {
  host = "web"
}`)
	p.tofu(apply, 0, "3 added")
	holds(t, host, "cat /home/alice/turns", "begun\nended\nbegun\nended")
}

func TestNarrowSudoRulePassesThePlan(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Add("web", sshuretest.NewSSHD(t, sshuretest.Config{Accounts: []sshuretest.Account{
		{Name: "alice", Keys: []*sshuretest.Key{sshuretest.NewKey(t, sshuretest.Ed25519)}, Sudo: "ALL=(root) NOPASSWD: /usr/bin/id -u"},
	}}))
	const body = `
resource "sshure_command" "root" {
  host   = "web"
  create = %q
  sudo   = true
}`
	p.write(body, "id -g")
	p.tofu(plan, 1, "web: sudo_")
	p.write(body, "id -u")
	p.tofu(apply, 0, "1 added")
}

func TestOnlyTheEndOfLongOutputIsKept(t *testing.T) {
	t.Parallel()
	p, _, _ := oneHost(t)
	p.write(`
resource "sshure_command" "noisy" {
  host   = "web"
  create = "yes | head -c 1000000; printf end"
}
output "kept" {
  value = nonsensitive("${length(sshure_command.noisy.stdout)} ${substr(sshure_command.noisy.stdout, -3, 3)}")
}`)
	p.tofu(apply, 0, `kept = "65536 end"`)
}
