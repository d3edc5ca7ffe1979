package provider_test

import (
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sshure/sshure/sshuretest"
)

func oneHost(t *testing.T) (*project, *sshuretest.SSHD, *sshuretest.Relay) {
	p, host := newProject(t), sshuretest.NewSSHD(t, sshuretest.Config{})
	relay := sshuretest.NewRelay(t, host)
	p.Add("web", relay)
	return p, host, relay
}

func holds(t *testing.T, host *sshuretest.SSHD, script, want string) {
	t.Helper()
	if got := strings.TrimSpace(host.Run(script)); got != want {
		t.Errorf("%s gave %q, want %q", script, got, want)
	}
}

func TestLifeThroughAJumpHostWithACertificate(t *testing.T) {
	t.Parallel()
	const secret, password = "a-write-only-secret", "the-sudo-password"
	p, ca := newProject(t), sshuretest.NewCA(t)
	config := sshuretest.Config{UserCA: ca, Accounts: []sshuretest.Account{{Name: "alice", Password: password, Sudo: "ALL=(ALL) ALL"}}, Lines: []string{"PasswordAuthentication no"}}
	host := sshuretest.NewSSHD(t, config)
	relay, agent := sshuretest.NewRelay(t, host), sshuretest.NewAgent(t)
	agent.AddCertificate(ca.IssueUser(t, sshuretest.NewKey(t, sshuretest.Ed25519), "alice"))
	p.Add("bastion", sshuretest.NewSSHD(t, config), "IdentityFile none")
	p.Add("web", relay, "IdentityFile none", "ProxyJump bastion")
	p.Setenv("SSH_AUTH_SOCK", agent.Socket)
	p.Setenv("SSHURE_PASSWORD", password)
	p.Setenv("TF_VAR_token", secret)
	p.Setenv("TF_LOG_PROVIDER", "TRACE")
	p.Setenv("TF_LOG_PATH", filepath.Join(p.Dir, "log"))
	p.write(`
variable "token" {
  ephemeral = true
}
data "sshure_check" "all" {
  hosts = ["web"]
  needs = ["sudo", "command:sh"]
}
resource "sshure_file" "motd" {
  count   = 12
  host    = "web"
  path    = "${["", "~/", "~//"][count.index %% 3]}notes/${count.index}"
  content = "hello $(id)"
}
resource "sshure_file" "token" {
  host       = "web"
  path       = "/etc/token"
  content_wo = var.token
  sudo       = true
}
resource "sshure_command" "once" {
  host    = "web"
  create  = "echo created >>runs"
  destroy = "echo destroyed >>runs"
}`)
	p.tofu(plan+" -out saved", 2, "14 to add")
	p.tofu("apply saved", 0)
	if n := relay.Connections(); n != 2 {
		t.Errorf("%d connections, want one for the plan and one for the apply", n)
	}
	holds(t, host, "cat /home/alice/notes/7; stat -c ' %a' /home/alice/notes/7", "hello $(id) 644")
	holds(t, host, "cat /etc/token; stat -c ' %a %U' /etc/token", secret+" 600 root")
	p.tofu(plan, 0)

	host.Run("cd /home/alice/notes; echo edited >0; chmod 666 1; rm 2; echo edited >/etc/token")
	p.tofu(apply, 0, "1 to add, 3 to change")
	holds(t, host, "cd /home/alice/notes; cat 0 2 /etc/token; stat -c ' %a' 1", "hello $(id)hello $(id)"+secret+" 644")
	for _, name := range []string{"saved", "terraform.tfstate", "terraform.tfstate.backup", "log"} {
		for _, leak := range []string{secret, password, "PRIVATE KEY", fmt.Sprintf("%x", sha256.Sum256([]byte(secret)))} {
			if strings.Contains(p.read(name), leak) {
				t.Errorf("%s holds %q", name, leak)
			}
		}
	}

	host.Stop()
	p.tofu(plan, 1, "web: ")
	host.Start()
	p.tofu(destroy, 0, "14 destroyed")
	holds(t, host, "cd /home/alice; ls notes; test ! -e /etc/token; cat runs", "created\ndestroyed")
}

func TestLoginProblemFailsThePlan(t *testing.T) {
	t.Parallel()
	p, host, relay := oneHost(t)
	p.write(`
data "sshure_check" "all" {
  host  = "web"
  needs = ["socket:/run/absent"]
}
resource "sshure_command" "root" {
  host   = "web"
  create = "id"
  sudo   = true
}
resource "sshure_file" "f" {
  count   = 5
  host    = "web"
  path    = "f${count.index}"
  content = ""
}`)
	p.tofu(plan, 1, "web: socket_missing", "web: sudo_")
	host.WriteFile("/home/alice/.ssh/authorized_keys", "", 0o600)
	p.tofu(plan, 1, "web: key_refused", "fix: check the user and the key")
	if n := relay.Connections(); n != 2 {
		t.Errorf("%d connections, want one for each plan", n)
	}
}

func TestUnknownHostIsWaitedFor(t *testing.T) {
	t.Parallel()
	p, host, relay := oneHost(t)
	p.write(`
resource "terraform_data" "machine" {
  input = "web"
}
resource "sshure_file" "f" {
  host    = terraform_data.machine.output
  path    = "f"
  content = "arrived"
}`)
	relay.Down()
	go func() {
		sshuretest.Eventually(t, "the apply has tried twice", func() bool { return relay.Connections() > 1 })
		relay.Resume()
	}()
	p.tofu(apply, 0)
	holds(t, host, "cat /home/alice/f", "arrived")
}

func TestImport(t *testing.T) {
	t.Parallel()
	p, host, _ := oneHost(t)
	host.Run("cd /home/alice; printf open >open; printf hidden-text >closed; chmod 640 closed; chown alice closed")
	p.write(`
resource "sshure_file" "open" {
  host    = "web"
  path    = "/home/alice/open"
  content = "open"
}
resource "sshure_file" "closed" {
  host       = "web"
  path       = "~/closed"
  content_wo = join("-", ["hidden", "text"])
  mode       = "0640"
}`)
	p.tofu("import sshure_file.open web:/home/alice/open", 0)
	p.tofu("import sshure_file.closed web:~/closed", 0)
	p.tofu(plan, 0)
	if strings.Contains(p.read("terraform.tfstate"), "hidden-text") {
		t.Error("the state holds a private file's content")
	}
}

func TestAccess(t *testing.T) {
	t.Parallel()
	p, host, _ := oneHost(t)
	const config = `
resource "sshure_access" "web" {
  host     = "web"
  rotation = %d
  retire   = true
}`
	p.Setenv("SSHURE_STATE", "")
	p.write(config, 1)
	p.tofu(plan, 1, "needs the provider's state")

	p.settings = fmt.Sprintf("state = %q", p.State)
	keys := func() string { return host.ReadFile("/home/alice/.ssh/authorized_keys") }
	seen := []string{keys()}
	for rotation := range 2 {
		p.write(config, rotation)
		p.tofu(apply, 0)
		now := keys()
		if blob := strings.Fields(now)[1]; strings.Count(now, "\n") != 1 || strings.Contains(strings.Join(seen, ""), blob) || !strings.Contains(p.read("terraform.tfstate"), blob) {
			t.Fatalf("after rotation %d the host has %q; before, %q", rotation, now, seen)
		}
		seen = append(seen, now)
	}
	p.tofu(plan, 0)
	if strings.Contains(p.read("terraform.tfstate"), "PRIVATE KEY") {
		t.Error("the state holds a private key")
	}
	p.tofu(destroy, 0, "the managed key stays")
	p.Prepend("Include " + p.State + "/ssh_config")
	if got := p.SSH("web", "true"); got.Code != 0 {
		t.Errorf("ssh is locked out after destroy: %v", got)
	}
}

func TestTunnelAndGateway(t *testing.T) {
	t.Parallel()
	p, host, _ := oneHost(t)
	// The socket exists only inside the host, so nothing reaches it but through sshd.
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", host.Path("/run/web.sock"))
	p.must(err)
	host.Run("chmod 666 /run/web.sock")
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "served ", r.URL.Path)
	})}}
	server.Start()
	defer server.Close()
	p.write(`
ephemeral "sshure_tunnel" "web" {
  host   = "web"
  remote = "/run/web.sock"
}
provider "web" {
  address = ephemeral.sshure_tunnel.web.address
}
resource "web_visit" "it" {}

ephemeral "sshure_gateway" "all" {
  hosts = ["web"]
}
resource "terraform_data" "provisioned" {
  connection {
    host        = ephemeral.sshure_gateway.all.address
    port        = ephemeral.sshure_gateway.all.ports["web"]
    private_key = ephemeral.sshure_gateway.all.private_key
    host_key    = ephemeral.sshure_gateway.all.host_key
    script_path = "/home/alice/provision.sh"
  }
  provisioner "remote-exec" {
    inline = ["id -un >provisioned"]
  }
}`)
	p.tofu(plan+" -out saved", 2, "served /plan")
	p.tofu("apply saved", 0, "served /apply")
	holds(t, host, "cat /home/alice/provisioned", "alice")
	if strings.Contains(p.read("saved")+p.read("terraform.tfstate"), "PRIVATE KEY") {
		t.Error("the plan or the state holds the gateway's key")
	}
}

func TestExamplesAreValidAndShown(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	examples, _ := filepath.Glob("../../examples/*/sshure_*/*.tf")
	if len(examples) != 6 {
		t.Fatalf("found %q, want one for each kind", examples)
	}
	for _, example := range examples {
		folder := filepath.Dir(example)
		text, err := os.ReadFile(example)
		p.must(err)
		page, err := os.ReadFile(filepath.Join("../../docs", filepath.Base(filepath.Dir(folder)), strings.TrimPrefix(filepath.Base(folder), "sshure_")+".md"))
		if err != nil || !strings.Contains(string(page), string(text)) {
			t.Errorf("%s is not on its page: %v", example, err)
		}
		p.WriteFile(filepath.Base(folder)+".tf", string(text))
	}
	p.write("")
	p.tofu("validate", 0)
}

func TestBadArgumentsAreNamed(t *testing.T) {
	t.Parallel()
	p, _, relay := oneHost(t)
	p.write(`
ephemeral "sshure_tunnel" "db" {
  host       = "web"
  remote     = "localhost:5432"
  local_port = 0
}`)
	p.tofu(plan, 1, "local_port takes 1 to 65535")
	if n := relay.Connections(); n != 0 {
		t.Errorf("%d connections", n)
	}
}
