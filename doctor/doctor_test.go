package doctor_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/doctor"
	"github.com/sshure/sshure/keyring"
	"github.com/sshure/sshure/sshuretest"
)

func ExampleCheck() {
	var client sshure.Client
	defer client.Close()
	docker, err := doctor.ParseNeed("docker")
	if err != nil {
		log.Print(err)
		return
	}
	options := doctor.Options{Needs: []doctor.Need{docker}, Via: "root"}
	report, err := doctor.Check(context.Background(), &client, sshure.Host{Name: "deploy@node1"}, options)
	switch {
	case errors.Is(err, sshure.SocketDenied):
		fmt.Println("deploy is not in the docker group")
	case err != nil:
		fmt.Println(err) // the hop, the cause and the fix
	default:
		fmt.Println(report.Needs[0].Detail, report.Warnings)
	}
}

func ExampleParseNeed() {
	need, _ := doctor.ParseNeed("tcp:5432")
	fmt.Println(need)
	_, err := doctor.ParseNeed("socket:docker.sock")
	fmt.Println(err)
	// Output:
	// tcp:localhost:5432
	// need "socket:docker.sock": want socket:PATH with an absolute path
}

func TestBadNeeds(t *testing.T) {
	for _, text := range []string{"", "dokcer", "sudo:", "socket", "tcp:web", "tcp:0", "tcp:web:65536", "command:", "write:", "write:/a\nb", "valid:2", "valid:-1h", "valid:d"} {
		if need, err := doctor.ParseNeed(text); err == nil {
			t.Errorf("%q is read as %v", text, need)
		}
	}
}

func FuzzParseNeed(f *testing.F) {
	for _, text := range []string{"sudo", "Docker:/x", "tcp:[::1]:22", "tcp::80", "valid:7d", "write:a:b"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if need, err := doctor.ParseNeed(text); err == nil {
			if again, err := doctor.ParseNeed(need.String()); err != nil || again != need {
				t.Errorf("%q prints as %q, which reads as %q, %v", text, need, again, err)
			}
		}
	})
}

// check runs doctor on a host that is given the ssh_config lines.
func check(t *testing.T, host sshuretest.Host, options doctor.Options, needs []string, lines ...string) (doctor.Report, error) {
	t.Helper()
	home := sshuretest.NewHome(t)
	home.Add("web", host, lines...)
	client := &sshure.Client{ConfigFile: home.Config, CacheDir: home.Cache}
	defer client.Close()
	for _, text := range needs {
		need, err := doctor.ParseNeed(text)
		if err != nil {
			t.Fatal(err)
		}
		options.Needs = append(options.Needs, need)
	}
	return doctor.Check(t.Context(), client, sshure.Host{Name: "web"}, options)
}

func TestAllNeedsAreCheckedOverOneLogin(t *testing.T) {
	t.Parallel()
	key := sshuretest.NewKey(t, sshuretest.Ed25519)
	var accounts []sshuretest.Account
	for _, shell := range []string{"/bin/sh", "/usr/bin/fish", "/usr/bin/tcsh", "/usr/bin/zsh"} {
		accounts = append(accounts, sshuretest.Account{Name: fmt.Sprint("user", len(accounts)), Shell: shell, Keys: []*sshuretest.Key{key}, Sudo: "ALL=(ALL) NOPASSWD: ALL"})
	}
	server := sshuretest.NewSSHD(t, sshuretest.Config{Accounts: accounts, Lines: []string{"MaxSessions 2"}, Setup: `mkdir -m 777 '/srv/it'\''s $(here)'`})
	listener, err := net.Listen("unix", server.Path("/run/docker.sock"))
	if err != nil {
		t.Fatal(err)
	}
	daemon := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"Version":"27\u001b"}`) })}
	go func() { _ = daemon.Serve(listener) }()
	defer daemon.Close()
	server.Run("chmod 666 /run/docker.sock")

	needs := []string{"sudo", "sftp", "docker", "socket:/run/docker.sock", "tcp:" + server.Addr(), "command:env", "write:/srv/it's $(here)", "write:~", "valid:7d"}
	for _, account := range accounts {
		relay := sshuretest.NewRelay(t, server)
		report, err := check(t, relay, doctor.Options{}, needs, "User "+account.Name)
		if err != nil || len(report.Needs) != len(needs) || len(report.Warnings) > 0 || relay.Connections() != 1 {
			t.Fatalf("%s: %v, after %d connections: %+v", account.Shell, err, relay.Connections(), report)
		}
		if docker, env := report.Needs[2].Detail, report.Needs[5].Detail; docker != `Docker 27\x1b` || !strings.HasSuffix(env, "/env") {
			t.Errorf("%s: details %q and %q", account.Shell, docker, env)
		}
	}

	_, err = check(t, server, doctor.Options{}, []string{"write:/root/x", "command:useradd", "sftp", "socket:/run/none"})
	for _, cause := range []sshure.Cause{sshure.PathNotWritable, sshure.CommandMissing, sshure.SocketMissing} {
		if !errors.Is(err, cause) {
			t.Errorf("no %s in: %v", cause, err)
		}
	}
	if _, err := check(t, server, doctor.Options{Sudo: true}, []string{"write:/root", "command:useradd"}); err != nil {
		t.Errorf("as root: %v", err)
	}
}

func TestAnAccountWithoutCommandsCanMeetOtherNeeds(t *testing.T) {
	t.Parallel()
	server := sshuretest.NewSSHD(t, sshuretest.Config{Lines: []string{"ForceCommand internal-sftp"}})
	if report, err := check(t, server, doctor.Options{}, []string{"sftp", "tcp:" + server.Addr()}); err != nil || len(report.Warnings) != 1 {
		t.Errorf("%v, warnings %q", err, report.Warnings)
	}
	if _, err := check(t, server, doctor.Options{}, []string{"sftp", "write:/tmp"}); !errors.Is(err, sshure.ForcedCommand) {
		t.Errorf("with a need that takes commands: %v", err)
	}
}

func TestExpiryTimeIsReadInTheHostsZone(t *testing.T) {
	t.Parallel()
	server := sshuretest.NewSSHD(t, sshuretest.Config{Lines: []string{"AuthorizedKeysFile /etc/ssh/%u.keys"}, Setup: `
		rm -f /etc/localtime
		printf 'TZif' >/etc/localtime
		head -c 32 /dev/zero >>/etc/localtime
		printf '\0\0\0\1\0\0\0\4\0\0\176\220\0\0JST\0' >>/etc/localtime
		test "$(date +%z)" = +0900
		key=$(cat /home/alice/.ssh/authorized_keys)
		printf 'expiry-time="%s" %s\n' 20200101 "$key" "$(date -d '3 hours' +%Y%m%d%H%M)" "$key" >/etc/ssh/alice.keys`})
	report, err := check(t, server, doctor.Options{}, []string{"valid:2h", "valid:4h"})
	if len(report.Warnings) != 1 || !strings.Contains(report.Warnings[0], "/etc/ssh/alice.keys:2") {
		t.Fatalf("%v, warnings %q", err, report.Warnings)
	}
	if report.Needs[0].Err != nil || !errors.Is(report.Needs[1].Err, sshure.KeyRestricted) {
		t.Errorf("%+v", report.Needs)
	}
}

func TestACertificateMustOutlastTheWork(t *testing.T) {
	t.Parallel()
	ca, key := sshuretest.NewCA(t), sshuretest.NewKey(t, sshuretest.Ed25519)
	server := sshuretest.NewSSHD(t, sshuretest.Config{UserCA: ca})
	cert := ca.Issue(t, key, ssh.Certificate{ValidPrincipals: []string{"alice"}, ValidBefore: uint64(time.Now().Add(30 * time.Minute).Unix())})
	report, err := check(t, server, doctor.Options{}, []string{"valid:10m", "valid:2h"}, "IdentityFile "+key.Path, "CertificateFile "+cert.Path)
	if !errors.Is(err, sshure.CertificateExpired) || report.Needs[0].Err != nil || len(report.Info.Warnings) != 1 {
		t.Errorf("%v: %+v", err, report)
	}
}

func TestWarningsOfTheLogin(t *testing.T) {
	t.Parallel()
	const kex = "KexAlgorithms diffie-hellman-group14-sha1"
	server, lines := sshuretest.NewSSHD(t, sshuretest.Config{Lines: []string{kex}}), []string{kex}
	for range 5 {
		lines = append(lines, "IdentityFile "+sshuretest.NewKey(t, sshuretest.Ed25519).Path)
	}
	report, err := check(t, server, doctor.Options{}, nil, append(lines, "IdentityFile "+server.Key.Path)...)
	if warnings := strings.Join(report.Info.Warnings, "\n"); err != nil || !strings.Contains(warnings, "MaxAuthTries") || !strings.Contains(warnings, "SHA-1") {
		t.Errorf("%v, warnings:\n%s", err, warnings)
	}
}

// Upstream's sshd refuses what Debian's takes, so each is asked itself.
func TestGroupWritableKeyFile(t *testing.T) {
	t.Parallel()
	for _, daemon := range []sshuretest.Daemon{sshuretest.OpenSSH, sshuretest.OpenSSH105, sshuretest.Dropbear} {
		keys := []*sshuretest.Key{sshuretest.NewKey(t, sshuretest.Ed25519)}
		server := sshuretest.NewSSHD(t, sshuretest.Config{
			Daemon: daemon, Accounts: []sshuretest.Account{{Name: "alice", Keys: keys}, {Name: "root", Keys: keys}}, Setup: "chmod 664 /home/alice/.ssh/authorized_keys",
		})
		before := server.Run("find /home /root /etc -type f -printf '%p %m %T@\n'")
		_, err := check(t, server, doctor.Options{Via: "root"}, nil)
		refusal, _ := errors.AsType[*sshure.LoginError](err)
		if daemon == sshuretest.OpenSSH && err != nil || daemon != sshuretest.OpenSSH && (!errors.Is(err, sshure.BadPermissions) || !refusal.Certain) {
			t.Errorf("%v: %v", daemon, err)
		}
		if server.Run("find /home /root /etc -type f -printf '%p %m %T@\n'") != before {
			t.Errorf("%v: the look changed a file", daemon)
		}
	}
}

func TestAJumpHostsCertificateMustLastToo(t *testing.T) {
	t.Parallel()
	ca, key, home := sshuretest.NewCA(t), sshuretest.NewKey(t, sshuretest.Ed25519), sshuretest.NewHome(t)
	bastion := sshuretest.NewSSHD(t, sshuretest.Config{UserCA: ca})
	home.Add("bastion", bastion, "IdentityAgent none", "IdentityFile "+key.Path, "CertificateFile "+ca.IssueUser(t, key, "alice").Path)
	home.Add("web", bastion, "IdentityAgent none", "ProxyJump bastion")
	ring, _ := keyring.Open(home.State)
	client := sshure.Client{ConfigFile: home.Config, CacheDir: home.Cache, Keyring: ring}
	defer client.Close()
	for text, want := range map[string]error{"valid:2h": nil, "valid:2d": sshure.CertificateExpired} {
		need, _ := doctor.ParseNeed(text)
		if _, err := doctor.Check(t.Context(), &client, sshure.Host{Name: "web"}, doctor.Options{Needs: []doctor.Need{need}}); !errors.Is(err, want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestEveryKeyOfALoginMustLast(t *testing.T) {
	t.Parallel()
	ca, first, second := sshuretest.NewCA(t), sshuretest.NewKey(t, sshuretest.Ed25519), sshuretest.NewKey(t, sshuretest.Ed25519)
	server := sshuretest.NewSSHD(t, sshuretest.Config{UserCA: ca, Lines: []string{"AuthenticationMethods publickey,publickey"}})
	long := ca.IssueUser(t, first, "alice")
	short := ca.Issue(t, second, ssh.Certificate{ValidPrincipals: []string{"alice"}, ValidBefore: uint64(time.Now().Add(30 * time.Minute).Unix())})
	report, err := check(t, server, doctor.Options{}, []string{"valid:10m", "valid:2h"},
		"IdentityFile "+first.Path, "CertificateFile "+long.Path, "IdentityFile "+second.Path, "CertificateFile "+short.Path)
	if !errors.Is(err, sshure.CertificateExpired) || report.Needs[0].Err != nil {
		t.Errorf("%v: %+v", err, report.Needs)
	}
}

func TestACertificateThatTheSystemsSSHUsedMustLastToo(t *testing.T) {
	t.Parallel()
	ca, key := sshuretest.NewCA(t), sshuretest.NewKey(t, sshuretest.Ed25519)
	server := sshuretest.NewSSHD(t, sshuretest.Config{UserCA: ca, Lines: []string{"KexAlgorithms sntrup761x25519-sha512@openssh.com"}})
	cert := ca.Issue(t, key, ssh.Certificate{ValidPrincipals: []string{"alice"}, ValidBefore: uint64(time.Now().Add(30 * time.Minute).Unix())})
	report, err := check(t, server, doctor.Options{}, []string{"valid:2h"}, "IdentityFile "+key.Path, "CertificateFile "+cert.Path)
	if report.Info.SystemSSH == "" || !errors.Is(err, sshure.CertificateExpired) {
		t.Errorf("%v: %+v", err, report)
	}
}

func TestAFolderWithoutInodesIsFull(t *testing.T) {
	t.Parallel()
	server := sshuretest.NewSSHD(t, sshuretest.Config{Setup: "mkdir /srv/few; mount -t tmpfs -o nr_inodes=2 few /srv/few; : >/srv/few/last"})
	// A failed sudo comes between the others, for the race detector.
	report, err := check(t, server, doctor.Options{}, []string{"write:/srv/few", "sudo", "write:/tmp"})
	if !errors.Is(err, sshure.PathNotWritable) || report.Needs[1].Err == nil || report.Needs[2].Err != nil {
		t.Errorf("%v: %+v", err, report.Needs)
	}
}
