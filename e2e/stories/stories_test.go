// Package stories tests the three failures that sshure exists for, through the
// built binary against OpenSSH's sshd.
package stories

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/keyring"
	"github.com/sshure/sshure/sshuretest"
)

const authorizedKeys = "/root/.ssh/authorized_keys"

func provisionedHost(t *testing.T, shell string) (*sshuretest.SSHD, *sshuretest.Home) {
	t.Helper()
	host := sshuretest.NewSSHD(t, sshuretest.Config{Accounts: []sshuretest.Account{
		{Name: "root", Shell: shell, Keys: []*sshuretest.Key{sshuretest.NewKey(t, sshuretest.Ed25519)}},
	}})
	home := sshuretest.NewHome(t)
	home.Add("nixos", host)
	return host, home
}

// deployAndLogIn removes the provisioning key behind sshure's back, and checks who still gets in.
func deployAndLogIn(t *testing.T, host *sshuretest.SSHD, home *sshuretest.Home) {
	t.Helper()
	host.Run(`grep -vF "$1" "$2" >/run/kept; cat /run/kept >"$2"`, strings.TrimSpace(host.Key.Authorized()), authorizedKeys)
	if got := home.SSH("nixos", "true"); got.Code != 255 {
		t.Fatalf("the provisioning key still works: %v", got)
	}
	if hosts, got := testbin.JSON(t, home, "run", "nixos", "--", "echo in"); got.Code != 0 || hosts["nixos"].Stdout != "in\n" {
		t.Errorf("sshure run: %v", got)
	}
	home.Prepend("Include " + filepath.Join(home.State, "ssh_config"))
	if got := home.SSH("nixos", "echo in"); got.Stdout != "in\n" {
		t.Errorf("ssh with the Include line: %v", got)
	}
}

func TestNixOpsDeployRemovesTheProvisioningKey(t *testing.T) {
	t.Parallel()
	host, home := provisionedHost(t, "")
	testbin.OK(t, home, "adopt", "nixos")
	deployAndLogIn(t, host, home)
}

func TestNixOpsAdoptIsKilledOnceTheHostHasTheKey(t *testing.T) {
	t.Parallel()
	host, home := provisionedHost(t, "/opt/shell")
	// Once there is a second key no command begins or ends, so adopt cannot get further.
	host.WriteFile("/opt/shell", `#!/bin/sh
hold() { while [ ! -e /run/go-on ] && [ "$(wc -l <`+authorizedKeys+`)" -gt 1 ]; do : >/run/held; sleep 0.05; done; }
hold; /bin/sh "$@"; status=$?; hold; exit $status
`, 0o755)
	kill := sshuretest.Background(t, testbin.Command(t, home, "adopt", "nixos"))
	held := host.Path("/run/held")
	sshuretest.Eventually(t, "the host to get the key", func() bool {
		_, err := os.Stat(held)
		return err == nil
	})
	kill()
	host.Run(": >/run/go-on")

	ring, err := keyring.Open(home.State)
	if err != nil {
		t.Fatal(err)
	}
	if records, err := ring.Records(t.Context()); err != nil || len(records) != 1 || len(records[0].In(keyring.Pending)) != 1 {
		t.Fatalf("want one record with a pending key, got %v, %v", records, err)
	}
	deployAndLogIn(t, host, home)
	testbin.OK(t, home, "adopt", "nixos")
}

func TestProxmoxNodesHaveTheirOwnCredentials(t *testing.T) {
	t.Parallel()
	home, inventory := sshuretest.NewHome(t), "hosts:\n"
	nodes := map[string]*sshuretest.SSHD{}
	passwords := map[string][]string{"pve1": nil, "pve2": {"two"}, "pve3": {"three"}}
	for name, password := range passwords {
		// PAM writes down every password that the node is sent.
		config := sshuretest.Config{Setup: `: >/run/passwords
			sed -i '1i auth optional pam_exec.so expose_authtok quiet /usr/bin/tee -a /run/passwords' /etc/pam.d/sshd`}
		if password == nil {
			config.Accounts = []sshuretest.Account{{Name: "root", Keys: []*sshuretest.Key{sshuretest.NewKey(t, sshuretest.Ed25519)}}}
			config.Lines = []string{"PasswordAuthentication no"}
			inventory += fmt.Sprintf("  %s: {}\n", name)
		} else {
			config.Accounts = []sshuretest.Account{{Name: "root", Password: password[0]}}
			config.Lines = []string{"PubkeyAuthentication no"}
			inventory += fmt.Sprintf("  %s: {password_env: %[1]s_password}\n", name)
			home.Setenv(name+"_password", password[0])
		}
		nodes[name] = sshuretest.NewSSHD(t, config)
		nodes[name].WriteFile("/etc/node", name, 0o644)
		home.Add(name, nodes[name])
	}

	hosts, got := testbin.JSON(t, home, "run", "--inventory", home.WriteFile("hosts.yml", inventory), "all", "--", "cat /etc/node")
	for name, node := range nodes {
		if got.Code != 0 || hosts[name].Stdout != name {
			t.Errorf("%s: %v", name, got)
		}
		seen := strings.FieldsFunc(node.ReadFile("/run/passwords"), func(r rune) bool { return r == 0 })
		if !slices.Equal(seen, passwords[name]) {
			t.Errorf("%s was sent %q, want %q", name, seen, passwords[name])
		}
	}
}

func TestRKECertificateInAnAgent(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		kind       sshuretest.KeyType
		sha1       bool
		plainWorks bool
	}{
		"Ed25519":              {kind: sshuretest.Ed25519, plainWorks: true},
		"RSA":                  {kind: sshuretest.RSA, plainWorks: true},
		"RSA in a SHA-1 agent": {kind: sshuretest.RSA, sha1: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ca, key, agent := sshuretest.NewCA(t), sshuretest.NewKey(t, test.kind), sshuretest.NewAgent(t)
			if test.sha1 {
				agent = sshuretest.NewSHA1Agent(t)
			}
			agent.AddKey(key)
			agent.AddCertificate(ca.IssueUser(t, key, "rancher"))
			home := sshuretest.NewHome(t)
			home.Setenv("SSH_AUTH_SOCK", agent.Socket)
			var last *sshuretest.SSHD
			for _, name := range []string{"node1", "node2", "node3"} {
				last = sshuretest.NewSSHD(t, sshuretest.Config{UserCA: ca, Accounts: []sshuretest.Account{{Name: "rancher"}}})
				serveSocket(t, last, "/run/docker.sock")
				home.Add(name, last)
			}

			plain, err := ssh.Dial("tcp", last.Addr(), last.ClientConfig(ssh.PublicKeysCallback(agent.Signers)))
			if err == nil {
				plain.Close()
			}
			if (err == nil) != test.plainWorks {
				t.Errorf("a plain x/crypto client: %v", err)
			}

			doctor := func(socket string) (map[string]testbin.Line, sshuretest.Result) {
				return testbin.JSON(t, home, "doctor", "node[1-3]", "--need", "socket:"+socket)
			}
			if hosts, got := doctor("/run/docker.sock"); got.Code != 0 || len(hosts) != 3 {
				t.Errorf("with all nodes up: %v", got)
			}
			if hosts, got := doctor("/run/other.sock"); got.Code != 1 || hosts["node1"].Cause != "socket_missing" {
				t.Errorf("with a socket that is not there: %v", got)
			}
			last.Stop()
			hosts, got := doctor("/run/docker.sock")
			if got.Code != 1 || hosts["node1"].Status != "ok" || hosts["node2"].Status != "ok" ||
				hosts["node3"].Status != "unreachable" || hosts["node3"].Cause != "connection_refused" {
				t.Errorf("with node3 dead: %v", got)
			}
		})
	}
}

func serveSocket(t *testing.T, host *sshuretest.SSHD, path string) {
	t.Helper()
	listener, err := net.Listen("unix", host.Path(path))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	host.Run(`chmod 666 "$1"`, path)
}
