// Package inventory_test runs the binary on each format against real sshd.
package inventory_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

func TestEveryFormatLogsIn(t *testing.T) {
	t.Parallel()
	home := sshuretest.NewHome(t)
	bastion, host := sshuretest.NewSSHD(t, sshuretest.Config{}), sshuretest.NewSSHD(t, sshuretest.Config{})
	home.Add("gate", bastion)
	home.Add("alias", host)
	home.WriteFile("key", host.Key.PEM(t, ""))
	home.WriteFile("gate-key", bastion.Key.PEM(t, ""))
	home.WriteFile("vars/host_vars/web.yml", fmt.Sprint("ansible_port: ", host.Port))
	fill := strings.NewReplacer("PORT", fmt.Sprint(host.Port), "GATE", fmt.Sprint(bastion.Port), "KEY", strconv.Quote(host.Key.PEM(t, "open"))).Replace
	for _, format := range []struct {
		file, text string
		jumps      int
	}{
		{"list", "alias # comment\r\n", 0},
		{"own", "hosts: {web: {address: 127.0.0.1, port: PORT, user: alice, identity_file: key, jump: gate}}", 1},
		{"rke", "ssh_key_path: ~/key\nbastion_host: {address: 127.0.0.1, port: GATE, user: alice, ssh_key_path: ~/gate-key}\nnodes: [{address: 127.0.0.1, port: PORT, user: alice}]", 1},
		{"k0sctl", "apiVersion: k0sctl.k0sproject.io/v1beta1\nkind: Cluster\nspec: {hosts: [{openSSH: {address: alias}}]}", 0},
		{"ini", "[web]\nweb ansible_host=alias ansible_ssh_common_args='-o ProxyJump=gate'", 1},
		{"inline", "all: {hosts: {web: {ansible_host: 127.0.0.1, ansible_port: PORT, ansible_user: alice, ansible_private_key_passphrase: open, ansible_private_key: KEY}}}", 0},
		{"vars/yaml", "all: {hosts: {web: {ansible_host: 127.0.0.1, ansible_port: 1}}, vars: {ansible_user: alice, ansible_private_key_file: ~/key}}", 0},
	} {
		logins := func() int { return strings.Count(bastion.Log(), "Accepted publickey") }
		before := logins()
		result := testbin.OK(t, home, "run", "--inventory", home.WriteFile(format.file, fill(format.text)), "all", "--", "echo $SSH_CONNECTION")
		if !strings.Contains(result.Stdout, fmt.Sprintf(" %d\n", host.Port)) {
			t.Errorf("%s: %v", format.file, result)
		}
		sshuretest.Eventually(t, format.file+" to use the bastion or not", func() bool { return logins()-before == format.jumps })
	}
}

func TestPasswordsStayWithTheirHosts(t *testing.T) {
	t.Parallel()
	home := sshuretest.NewHome(t)
	hosts := map[string]*sshuretest.SSHD{}
	for _, name := range []string{"gate", "env", "file"} {
		hosts[name] = sshuretest.NewSSHD(t, sshuretest.Config{
			Accounts: []sshuretest.Account{{Name: "root", Password: "for " + name}},
			Lines:    []string{"AcceptEnv *"},
		})
		home.Add(name, hosts[name], "SendEnv *_PASSWORD")
	}
	home.Add("unset", hosts["env"])
	home.Setenv("ENV_PASSWORD", "for env")
	home.WriteFile("secrets/file", "for file\r\n")
	path := home.WriteFile("hosts.yml", `hosts:
  gate: {password_command: 'echo "for gate$ENV_PASSWORD"'}
  env: {password_env: ENV_PASSWORD, jump: gate}
  file: {password_file: secrets/file, jump: gate}
  unset: {password_env: UNSET_PASSWORD}
`)
	result := testbin.OK(t, home, "run", "--inventory", path, "!unset", "--", "env")
	if strings.Contains(result.Stdout, "for env") {
		t.Errorf("a host has the variable: %v", result)
	}
	for name, host := range hosts {
		if strings.Contains(host.Log(), "Failed password") {
			t.Errorf("%s was sent a password that is not its own", name)
		}
	}
	if result := testbin.Run(t, home, "run", "--inventory", path, "unset", "--", "true"); result.Code != 1 || !strings.Contains(result.Stdout+result.Stderr, "UNSET_PASSWORD is not set") {
		t.Error(result)
	}
}

func TestBadInputTouchesNoHost(t *testing.T) {
	t.Parallel()
	home := sshuretest.NewHome(t)
	relay := sshuretest.NewRelay(t, sshuretest.NewServer(t, sshuretest.Config{}))
	home.Add("good", relay)
	for text, want := range map[string]string{
		"hosts:\n  good:\n  bad: {prot: 22}\n":                      "hosts:3: unknown key",
		"hosts:\n  good:\n  bad: {options: {NoSuchKeyword: x}}\n":   "hosts:3",
		"good\nweb[1-2000000]\n":                                    "hosts:2",
		"[web]\ngood\nbad ansible_host=\"{{ lookup('env','X') }}\"": "hosts:3: ansible_host is a Jinja template",
		"# nothing yet\n":                                           "hosts:1: the inventory lists no hosts",
	} {
		result := testbin.Run(t, home, "run", "--inventory", home.WriteFile("hosts", text), "all", "--", "true")
		if result.Code != 2 || !strings.Contains(result.Stderr, want) || relay.Connections() != 0 {
			t.Errorf("%q: want %q, got %v", text, want, result)
		}
	}
}
