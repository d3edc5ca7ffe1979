package login_test

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

// TestMain doubles as a program that logs in with [sshure.Dial].
func TestMain(m *testing.M) {
	if len(os.Args) != 2 || os.Args[1] != "dial" {
		os.Exit(m.Run())
	}
	client, err := sshure.Dial(context.Background(), "h")
	if err != nil {
		panic(err)
	}
	session, err := client.NewSession()
	if err != nil {
		panic(err)
	}
	session.Stdout = os.Stdout
	if err := session.Run("echo in"); err != nil {
		panic(err)
	}
	_ = client.Close()
}

// With no -F, ssh reads an account's own files and the system's, so these clients run
// as bob inside the host. Each script sets up, as root, his login to alice at "h".
func TestRealAccount(t *testing.T) {
	t.Parallel()
	const keygen = `ssh-keygen -q -N "" -f `
	const authorize = ` && cat /home/bob/.ssh/*.pub >/home/alice/.ssh/authorized_keys`
	for name, c := range map[string]struct {
		lines  []string
		script string
	}{
		"a default key": {nil, keygen + `id_ecdsa -t ecdsa` + authorize},
		"a default key's certificate": {[]string{"TrustedUserCAKeys /etc/ssh/ca.pub"},
			keygen + `/etc/ssh/ca -t ed25519 && ` + keygen + `id_ed25519 -t ed25519 && ssh-keygen -q -s /etc/ssh/ca -I bob -n alice id_ed25519.pub`},
		"the system's files": {nil, keygen + `work -t ed25519` + authorize + `
			mv known_hosts /etc/ssh/ssh_known_hosts; mkdir /etc/ssh/ssh_config.d; mv config /etc/ssh/ssh_config.d/h.conf
			printf 'Include ssh_config.d/*.conf\nIdentityFile ~/.ssh/work\n' >/etc/ssh/ssh_config`},
		"a canonical name, through the system's ssh": {[]string{"KexAlgorithms sntrup761x25519-sha512@openssh.com"}, keygen + `id_ed25519 -t ed25519` + authorize + `
			echo '127.0.0.1 h.example.test h.example.test.' >/etc/hosts; echo 'hosts: files' >/etc/nsswitch.conf
			sed -i '/HostName/d; s/^Host h/CanonicalizeHostname yes\nCanonicalDomains example.test\nHost h.example.test/' config
			sed -i 's/127.0.0.1/h.example.test/' known_hosts`},
		"host-based": {[]string{"HostbasedAuthentication yes", "HostbasedUsesNameFromPacketOnly yes", "IgnoreRhosts no"},
			keygen + `/etc/ssh/ssh_host_ed25519_key -t ed25519
			chown root /usr/lib/openssh/ssh-keysign; chmod 4755 /usr/lib/openssh/ssh-keysign
			printf 'EnableSSHKeysign yes\nHostbasedAuthentication yes\n' >/etc/ssh/ssh_config
			name=$(uname -n); echo "127.0.0.1 $name" >/etc/hosts
			echo "$name bob" >/home/alice/.shosts; echo "$name $(cat /etc/ssh/ssh_host_ed25519_key.pub)" >/etc/ssh/ssh_known_hosts`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			accounts := []sshuretest.Account{{Name: "alice", Keys: []*sshuretest.Key{sshuretest.NewKey(t, sshuretest.Ed25519)}}, {Name: "bob"}}
			host := sshuretest.NewSSHD(t, sshuretest.Config{Accounts: accounts, Lines: c.lines})
			host.WriteFile("/home/bob/.ssh/config", fmt.Sprintf("Host h\nHostName 127.0.0.1\nPort %d\nUser alice\n", host.Port), 0o644)
			host.WriteFile("/home/bob/.ssh/known_hosts", host.KnownHost(), 0o644)
			host.Run("cd /home/bob/.ssh\n" + c.script + "\nchown -R bob /home/bob")
			install(t, host, testbin.Path(t), "sshure")
			install(t, host, os.Args[0], "program")
			for _, command := range []string{"ssh h echo in", "/run/sshure run h -- echo in", "/run/program dial"} {
				args := append([]string{"--reuid", "bob", "--regid", "bob", "--clear-groups", "--reset-env"}, strings.Fields(command)...)
				if got := sshuretest.Run(t, host.Command("setpriv", args...)); got.Stdout != "in\n" || got.Code != 0 {
					t.Fatalf("%s: %v", command, got)
				}
			}
		})
	}
}

func install(t *testing.T, host *sshuretest.SSHD, program, name string) {
	t.Helper()
	file, err := os.Open(program)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	cmd := host.Command("/bin/sh", "-ec", `cat >"$0"; chmod 755 "$0"`, "/run/"+name)
	cmd.Stdin = file
	if got := sshuretest.Run(t, cmd); got.Code != 0 {
		t.Fatal(got)
	}
}

// Typing the fix for each unknown hop, as it is given, leads to a login.
func TestTrustFixesCanBePasted(t *testing.T) {
	t.Parallel()
	home := sshuretest.NewHome(t)
	first, second, last := sshuretest.NewSSHD(t, sshuretest.Config{}), sshuretest.NewSSHD(t, sshuretest.Config{}), sshuretest.NewSSHD(t, sshuretest.Config{})
	home.Append("IdentityFile "+first.Key.Path, "IdentityFile "+second.Key.Path, "IdentityFile "+last.Key.Path, "User alice")
	inventory := home.WriteFile("hosts.yml", fmt.Sprintf("hosts:\n  web: {address: 127.0.0.1, port: %d}\n", last.Port))
	args := []string{"web", "--inventory", inventory, "-J", first.Addr() + "," + second.Addr(), "--", "true"}
	for range 3 {
		lines, _ := testbin.JSON(t, home, "run", args...)
		fix := regexp.MustCompile(`sshure trust .*`).FindString(lines["web"].Fix)
		if got := sshuretest.Run(t, home.Command("sh", "-c", `sshure() { "$0" "$@"; }; `+fix, testbin.Path(t))); fix == "" || got.Code != 0 {
			t.Fatalf("%+v\n%v", lines["web"], got)
		}
	}
	testbin.OK(t, home, "run", args...)
}
