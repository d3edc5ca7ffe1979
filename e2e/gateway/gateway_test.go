// Package gateway tests "sshure gateway" with stock tools that have no
// credentials of their own.
package gateway

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

// toolConfig writes an ssh_config from the gateway's variables, with one name for each form.
const toolConfig = `
own_port=${SSHURE_GATEWAY_HOSTS#*'"web":{"host":"127.0.0.1","port":'}
own_port=${own_port%%[!0-9]*}
cat >tool <<END
Host by-name
  User web
Host by-port
  Port $own_port
Host by-bastion
  HostName web
  Port 22
  ProxyJump gateway
Host *
  HostName $SSHURE_GATEWAY_HOST
  Port $SSHURE_GATEWAY_PORT
  IdentityFile $SSHURE_GATEWAY_KEY
  IdentityAgent none
  UserKnownHostsFile $SSHURE_GATEWAY_KNOWN_HOSTS
  StrictHostKeyChecking yes
END
`

// certifiedHost adds "web", which takes only a certificate in an agent that ordinary clients fail with.
func certifiedHost(t *testing.T) (*sshuretest.SSHD, *sshuretest.Home) {
	t.Helper()
	ca, key, agent := sshuretest.NewCA(t), sshuretest.NewKey(t, sshuretest.RSA), sshuretest.NewSHA1Agent(t)
	agent.AddKey(key)
	agent.AddCertificate(ca.IssueUser(t, key, "alice"))
	host := sshuretest.NewSSHD(t, sshuretest.Config{UserCA: ca, Accounts: []sshuretest.Account{{Name: "alice"}}})
	home := sshuretest.NewHome(t)
	home.Add("web", host, "IdentityAgent "+agent.Socket)
	return host, home
}

func underGateway(t *testing.T, home *sshuretest.Home, script string) sshuretest.Result {
	t.Helper()
	return testbin.Run(t, home, "gateway", "web", "--", "sh", "-ec", toolConfig+script)
}

func TestStockClientsInEachForm(t *testing.T) {
	t.Parallel()
	host, home := certifiedHost(t)
	for _, form := range []string{"by-name", "by-port", "by-bastion"} {
		got := underGateway(t, home, "form="+form+`
			echo input | ssh -F tool $form 'id -un; cat'
			ssh -F tool -n $form 'cat; exit 3' || echo status $?
			ssh -F tool -tt $form 'test -t 0 && printf terminal' </dev/null
			echo $form >file
			printf 'put file sent\nget sent back\n' | sftp -F tool -b - $form >&2
			scp -O -F tool back $form:copied`)
		if got.Code != 0 || got.Stdout != "alice\ninput\nstatus 3\nterminal" || host.ReadFile("/home/alice/copied") != form+"\n" {
			t.Errorf("%s: %v", form, got)
		}
	}
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	host, home := certifiedHost(t)
	home.Add("db", host)
	other := "sed -i \"s|$SSHURE_GATEWAY_KEY|" + sshuretest.NewKey(t, sshuretest.Ed25519).Path + "|\" tool; "
	for script, want := range map[string]string{
		other + "ssh -F tool by-name true":           "Permission denied",
		"ssh -F tool db@gateway true":                `"db" is not one of this gateway's hosts`,
		"ssh -F tool -o HostName=db by-bastion true": `"db" is not one of this gateway's hosts`,
	} {
		if got := underGateway(t, home, script); got.Code != 255 || !strings.Contains(got.Stderr, want) {
			t.Errorf("%s: %v", script, got)
		}
	}
}

func TestTheUserSeesOurDiagnosisWhateverTheToolShows(t *testing.T) {
	t.Parallel()
	home := sshuretest.NewHome(t)
	home.Add("web", sshuretest.NewSSHD(t, sshuretest.Config{}), "User nobody")
	got := underGateway(t, home, "ssh -F tool by-name true 2>/dev/null")
	if got.Code != 255 || got.Stdout != "" || !strings.Contains(got.Stderr, "✗ web") || !strings.Contains(got.Stderr, "fix:") {
		t.Error(got)
	}
}

func TestEndsWithTheCommand(t *testing.T) {
	t.Parallel()
	_, home := certifiedHost(t)
	got := underGateway(t, home, `ssh -F tool -fN by-name >/dev/null 2>&1; printf %s "$SSHURE_GATEWAY_KEY"; exit 42`)
	if _, err := os.Stat(filepath.Dir(got.Stdout)); got.Code != 42 || !filepath.IsAbs(got.Stdout) || err == nil {
		t.Errorf("want status 42 and the key gone: %v", got)
	}
}

func TestBadUsage(t *testing.T) {
	t.Parallel()
	home := sshuretest.NewHome(t)
	for _, args := range []string{"web", "-- true", "web -- no-such-program", "--sudo web -- true"} {
		if got := testbin.Run(t, home, "gateway", strings.Fields(args)...); got.Code != 2 {
			t.Errorf("%s: %v", args, got)
		}
	}
}

// This is the recipe in docs/gateway.md.
func TestTerraformProvisioners(t *testing.T) {
	t.Parallel()
	host, home := certifiedHost(t)
	home.Setenv("TOFU", sshuretest.Program(t, "tofu"))
	home.WriteFile("main.tf", `
variable "gateway" { type = map(object({ host = string, port = number })) }
variable "gateway_key" { type = string }

resource "terraform_data" "motd" {
  connection {
    host        = var.gateway["web"].host
    port        = var.gateway["web"].port
    private_key = file(var.gateway_key)
    agent       = false
    script_path = "/home/alice/provision.sh"
    timeout     = "1m"
  }
  provisioner "file" {
    content     = "hello"
    destination = "/home/alice/sent"
  }
  provisioner "remote-exec" { inline = ["cp sent copied"] }
}`)
	got := underGateway(t, home, `export TF_VAR_gateway="$SSHURE_GATEWAY_HOSTS" TF_VAR_gateway_key="$SSHURE_GATEWAY_KEY"
		"$TOFU" apply -auto-approve -no-color`)
	if got.Code != 0 || host.ReadFile("/home/alice/copied") != "hello" {
		t.Error(got)
	}
}

func TestToolsMeetWhatTheyWouldOnTheHost(t *testing.T) {
	t.Parallel()
	keys := []*sshuretest.Key{sshuretest.NewKey(t, sshuretest.Ed25519)}
	home, crowded := sshuretest.NewHome(t), sshuretest.NewAgent(t)
	home.Add("web", sshuretest.NewSSHD(t, sshuretest.Config{Accounts: []sshuretest.Account{{Name: "alice", Keys: keys, Sudo: "ALL=(ALL) NOPASSWD: ALL"}}}))
	for range 8 {
		crowded.AddKey(sshuretest.NewKey(t, sshuretest.Ed25519))
	}
	got := underGateway(t, home, `
		ssh -F tool by-name sudo usermod -aG utmp alice
		ssh -F tool by-bastion id -Gn
		{ timeout 60 ssh -F tool by-port yes || [ $? != 124 ] || echo endless >&2; } | head -1
		ssh -F tool -o IdentityAgent=`+crowded.Socket+` by-name echo in`)
	if got.Code != 0 || got.Stdout != "alice utmp\ny\nin\n" || strings.Contains(got.Stderr, "endless") {
		t.Error(got)
	}
}
