package proxmox_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

func TestAPIFaultsAreNamed(t *testing.T) {
	t.Parallel()
	closed := fmt.Sprint("PROXMOX_VE_ENDPOINT=https://127.0.0.1:", sshuretest.FreePort(t))
	// A fault without a status is bad input.
	for _, fault := range []struct{ set, path, reply, args, status, text string }{
		{set: "PROXMOX_VE_ENDPOINT=", text: "PROXMOX_VE_ENDPOINT is not set"},
		{set: "PROXMOX_VE_ENDPOINT=http://127.0.0.1:1/", text: "https://"},
		{set: "PROXMOX_VE_API_TOKEN=secret", text: "USER@REALM!ID=SECRET"},
		{set: "PROXMOX_VE_API_TOKEN=", text: "no credentials"},
		{set: "PROXMOX_VE_SSH_PRIVATE_KEY=secret", text: "PROXMOX_VE_SSH_PRIVATE_KEY"},
		{args: "--storage=nope", text: `storage "nope": it does not exist`},
		{args: "--storage=local-lvm", text: "no folder for snippets"},
		{args: "--storage=iso", path: "/storage/iso", reply: `{"path":"/iso","content":"iso"}`, text: "pvesm set iso --content iso,snippets"},
		{set: "SSL_CERT_FILE=/dev/null PROXMOX_VE_INSECURE=true", args: "pve9", text: `"pve9" matches no host`},

		{set: closed, status: "unreachable connection_refused", text: "the Proxmox API at 127.0.0.1:"},
		{set: "SSL_CERT_FILE=/dev/null", status: "unreachable host_certificate_invalid", text: "PROXMOX_VE_INSECURE=true"},
		{set: "PROXMOX_VE_API_TOKEN=a@pve!old=secret", status: "unreachable key_refused", text: "refused the token a@pve!old: 401"},
		{set: "PROXMOX_VE_API_TOKEN= PROXMOX_VE_USERNAME=a@pam PROXMOX_VE_PASSWORD=secret", status: "unreachable password_refused", text: "the login of a@pam"},
		{path: "/nodes", reply: "<html>", status: "failed", text: "malformed reply from the Proxmox API to /nodes"},
		{path: "/nodes", reply: "[" + strings.Repeat(" ", 32<<20), status: "failed", text: "limit of 32 MiB"},
		{path: "/nodes", reply: "null", status: "failed", text: "malformed reply"},
		{path: "/nodes", reply: "[]", status: "failed", text: "it has no node"},
		{path: "/nodes", reply: `[{"node":"root@elsewhere"}]`, status: "failed", text: "malformed reply"},
		{path: "/cluster/status", reply: `{"a":1}`, status: "failed", text: "malformed reply from the Proxmox API to /cluster/status"},
		{path: "/storage", reply: "500 no quorum", status: "failed", text: "refused /storage: 500 no quorum"},
	} {
		c := newCluster(t, 1)
		for setting := range strings.FieldsSeq(fault.set) {
			name, value, _ := strings.Cut(setting, "=")
			c.Setenv(name, value)
		}
		c.reply(fault.path, fault.reply)
		code, lines := 2, map[string]string{}
		if fault.status != "" {
			code, lines["127.0.0.1"] = 1, fault.status
		}
		result := c.want(code, lines, "proxmox check", strings.Fields(fault.args)...)
		if contains(t, result.Stdout+result.Stderr, fault.text); strings.Contains(result.Stdout+result.Stderr, "secret") {
			t.Errorf("a secret shows in %v", result)
		}
	}
}

func TestSecondFactor(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.add("pve1", sshuretest.Account{Name: "root"})
	c.Setenv("PROXMOX_VE_API_TOKEN", "")
	c.Setenv("PROXMOX_VE_USERNAME", "ops@pve")
	c.Setenv("PROXMOX_VE_PASSWORD", apiPassword)
	c.reply("otp", "totp:123456")
	contains(t, c.want(1, endpoint("unreachable second_factor_required"), "run", "--inventory=proxmox:", "all", "--", "true").Stdout, "PROXMOX_VE_OTP")
	c.Setenv("PROXMOX_VE_OTP", "123456")
	for _, form := range []string{"totp:123456", "123456"} {
		c.reply("otp", form)
		c.want(0, map[string]string{"pve1": "ok"}, "proxmox check")
	}
	c.reply("otp", "totp:654321")
	c.want(1, endpoint("unreachable password_refused"), "proxmox check")
}

func endpoint(status string) map[string]string { return map[string]string{"127.0.0.1": status} }

func TestAPIPasswordGoesToOneAccountOnOneNode(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	// Both would take it, so a login shows where it was sent.
	account := sshuretest.Account{Name: "root", Password: apiPassword}
	first := c.start("pve1", sshuretest.Config{Accounts: []sshuretest.Account{account, {Name: "bob", Password: apiPassword}}})
	c.AddUnknown("pve1", first)
	c.add("pve2", account)
	c.Setenv("PROXMOX_VE_API_TOKEN", "")
	c.Setenv("PROXMOX_VE_PASSWORD", apiPassword)
	logins := func(want string, args ...string) {
		t.Helper()
		lines, result := testbin.JSON(t, c.Home, "run", append(args, "--inventory", "proxmox:", "all", "--", "true")...)
		if got := lines["pve1"].Status + " " + lines["pve2"].Status; got != want {
			t.Errorf("%q: want %s, got %v", args, want, result)
		}
	}
	c.Setenv("PROXMOX_VE_USERNAME", "root@pam")
	logins("unreachable unreachable")
	c.Trust(first.KnownHost())
	logins("ok unreachable")
	// Behind NAT, the endpoint's address is every node's.
	logins("ok unreachable", "--inventory", c.WriteFile("nat.yml", "hosts:\n  pve[1-2]: {address: 127.0.0.1}"))
	c.reply("/cluster/status", "403 Permission check failed (/, Sys.Audit)")
	logins("unreachable unreachable")
	c.reply("/nodes/pve1/network", `[{"address":"127.0.0.1"}]`)
	logins("ok unreachable")
	logins("unreachable unreachable", "-l", "bob")
	c.Setenv("PROXMOX_VE_USERNAME", "root@pve")
	logins("unreachable unreachable")
	c.Setenv("PROXMOX_VE_SSH_PASSWORD", apiPassword)
	logins("ok ok")
}

func TestAPIPasswordStaysAwayFromTheClustersOwnAddress(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	// From here, the node's address in the cluster is that of a machine that we also know.
	config := sshuretest.Config{Accounts: []sshuretest.Account{{Name: "root", Password: apiPassword}}}
	node := c.start("pve1", config)
	config.Lines = []string{fmt.Sprint("ListenAddress 127.0.0.21:", node.Port)}
	other := c.start("nas", config)
	_, public, _ := strings.Cut(other.KnownHost(), " ")
	c.Trust(fmt.Sprintf("[127.0.0.21]:%d %s", node.Port, public))
	c.Trust(node.KnownHost())
	c.Append("Host pve1", fmt.Sprint("Port ", node.Port), "IdentityFile /dev/null")
	c.reply("/cluster/status", `[{"type":"node","name":"pve1","ip":"127.0.0.21","local":1}]`)
	c.Setenv("PROXMOX_VE_API_TOKEN", "")
	c.Setenv("PROXMOX_VE_USERNAME", "root@pam")
	c.Setenv("PROXMOX_VE_PASSWORD", apiPassword)
	c.want(0, map[string]string{"pve1": "ok"}, "proxmox check")
	if log := other.Log(); !strings.Contains(log, "authenticating user root") || strings.Contains(log, " password for root") {
		t.Errorf("the other machine's log:\n%s", log)
	}
}

func TestAddressesAreConfirmedByHostname(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	key, port := sshuretest.NewKey(t, sshuretest.Ed25519), sshuretest.FreePort(t)
	for name, address := range map[string]string{"pve1": "127.0.0.11", "pve2": "127.0.0.12", "pve9": "127.0.0.19"} {
		node := c.start(name, sshuretest.Config{
			Accounts: []sshuretest.Account{{Name: "root", Keys: []*sshuretest.Key{key}}},
			Lines:    []string{fmt.Sprintf("ListenAddress %s:%d", address, port)},
		})
		_, public, _ := strings.Cut(node.KnownHost(), " ")
		c.Trust(fmt.Sprintf("[%s]:%d %s", address, port, public))
	}
	c.start("pve8", sshuretest.Config{Lines: []string{fmt.Sprint("ListenAddress 127.0.0.18:", port)}}) // Its key is unknown.
	c.Append("Host pve*", fmt.Sprint("Port ", port), "IdentityFile /dev/null")
	c.Setenv("PROXMOX_VE_SSH_USERNAME", "root")
	c.Setenv("PROXMOX_VE_SSH_PRIVATE_KEY", key.PEM(t, ""))
	c.reply("/cluster/status", `[{"type":"node","name":"pve1","ip":"127.0.0.11","local":1},{"type":"node","name":"pve2","ip":"127.0.0.18"}]`)
	c.reply("/nodes/pve1/network", `[{"address":"127.0.0.11/8"}]`)
	c.reply("/nodes/pve2/network", `[{"iface":"eno1"},{"address":"127.0.0.12","active":1},{"address":"127.0.0.19","gateway":"x"},{"address":"127.0.0.13","gateway":"x"}]`)
	for _, privilege := range []string{"Sys.Audit", "none"} {
		lines, result := testbin.JSON(t, c.Home, "run", "--inventory", "proxmox:", "all", "--", "hostname")
		if lines["pve1"].Stdout+lines["pve2"].Stdout != "pve1\npve2\n" {
			t.Errorf("with %s: %v", privilege, result)
		}
		c.reply("/cluster/status", "403 Permission check failed (/, Sys.Audit)")
	}

	if logins := strings.Count(c.nodes["pve2"].Log(), "Accepted publickey"); logins != 2 {
		t.Errorf("two runs took %d logins, where the one that finds a node can do its work", logins)
	}

	c.reply("/nodes/pve2/network", `[{"address":"127.0.0.19"}]`)
	lines, result := testbin.JSON(t, c.Home, "run", "--inventory", "proxmox:", "pve2", "--", "hostname")
	if contains(t, result.Stderr, `127.0.0.19 is the host "pve9"`); lines["pve2"].Status != "unreachable" {
		t.Errorf("a command for pve2 did not stop: %v", result)
	}
}

func TestAPIGoesThroughTheJumpHostOrProxy(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.add("pve1", sshuretest.Account{Name: "root"})
	open := sshuretest.NewSSHD(t, sshuretest.Config{})
	c.Add("open", open)
	c.Add("closed", sshuretest.NewSSHD(t, sshuretest.Config{Lines: []string{fmt.Sprint("PermitOpen ", c.nodes["pve1"].Addr())}}))
	c.want(0, map[string]string{"pve1": "ok"}, "proxmox check", "-J", "open")
	c.want(1, endpoint("unreachable proxy_failed"), "proxmox check", "-J", "closed")
	inventory := c.WriteFile("nodes.yml", "hosts: {pve1: {address: 127.0.0.1, jump: closed}}")
	c.want(1, endpoint("unreachable proxy_failed"), "proxmox check", "--inventory", inventory)

	socks := fmt.Sprint("127.0.0.1:", sshuretest.FreePort(t))
	c.Setenv("PROXMOX_VE_SSH_SOCKS5_SERVER", socks)
	contains(t, c.want(1, endpoint("unreachable proxy_failed"), "proxmox check").Stdout, socks)
	sshuretest.Background(t, c.Command("ssh", "-F", c.Config, "-N", "-D", socks, "open"))
	sshuretest.Eventually(t, "a check through the proxy", func() bool { return testbin.Run(t, c.Home, "proxmox check").Code == 0 })
}
