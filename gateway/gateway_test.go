package gateway_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/gateway"
	"github.com/sshure/sshure/keyring"
	"github.com/sshure/sshure/sshuretest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A tool is a plain x/crypto client that has only what a gateway gives it.
type tool struct {
	*gateway.Gateway
	t        testing.TB
	failures chan error
}

func start(t testing.TB, home *sshuretest.Home, names ...string) tool {
	t.Helper()
	ring, err := keyring.Open(home.State)
	check(t, err)
	client := &sshure.Client{ConfigFile: home.Config, CacheDir: home.Cache, Keyring: ring, Options: []string{"IdentityAgent none"}}
	t.Cleanup(func() { client.Close() })
	failures := make(chan error, 100)
	g, err := gateway.Start(t.Context(), client, sshure.Hosts(names...), gateway.Options{
		Failed: func(_ sshure.Host, err error) { failures <- err },
	})
	check(t, err)
	t.Cleanup(func() { check(t, g.Close()) })
	return tool{g, t, failures}
}

// namedHost adds a host on which "cat /etc/name" prints its name.
func namedHost(t testing.TB, home *sshuretest.Home, name string, lines ...string) *sshuretest.SSHD {
	t.Helper()
	host := sshuretest.NewSSHD(t, sshuretest.Config{Setup: "printf " + name + " >/etc/name"})
	home.Add(name, host, lines...)
	return host
}

func (g tool) config(user string) *ssh.ClientConfig {
	key, err := ssh.ParsePrivateKey(g.PrivateKey)
	check(g.t, err)
	known, err := knownhosts.New(g.KnownHostsFile)
	check(g.t, err)
	return &ssh.ClientConfig{User: user, Auth: []ssh.AuthMethod{ssh.PublicKeys(key)}, HostKeyCallback: known}
}

func (g tool) login(dial func(network, addr string) (net.Conn, error), addr string, config *ssh.ClientConfig) (*ssh.Client, error) {
	transport, err := dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	conn, channels, requests, err := ssh.NewClientConn(transport, addr, config)
	if err != nil {
		return nil, err
	}
	g.t.Cleanup(func() { conn.Close() })
	return ssh.NewClient(conn, channels, requests), nil
}

func (g tool) as(user string) *ssh.Client {
	g.t.Helper()
	client, err := g.login(net.Dial, g.Addr.String(), g.config(user))
	check(g.t, err)
	return client
}

func (g tool) ownPort(name string) string {
	return net.JoinHostPort(g.Hosts[name].Host, strconv.Itoa(g.Hosts[name].Port))
}

// forms returns the three ways to reach a host.
func (g tool) forms(name string) map[string]func(*ssh.ClientConfig) (*ssh.Client, error) {
	return map[string]func(*ssh.ClientConfig) (*ssh.Client, error){
		"user name": func(config *ssh.ClientConfig) (*ssh.Client, error) {
			config.User = name
			return g.login(net.Dial, g.Addr.String(), config)
		},
		"own port": func(config *ssh.ClientConfig) (*ssh.Client, error) {
			return g.login(net.Dial, g.ownPort(name), config)
		},
		"bastion": func(config *ssh.ClientConfig) (*ssh.Client, error) {
			return g.login(g.as(gateway.BastionUser).Dial, name+":22", config)
		},
	}
}

func output(client *ssh.Client, command string) (string, error) {
	session, err := client.NewSession()
	if err != nil {
		return "", err
	}
	defer session.Close()
	out, err := session.Output(command)
	return string(out), err
}

func wantOutput(t *testing.T, client *ssh.Client, command, want string) {
	t.Helper()
	if got, err := output(client, command); got != want || err != nil {
		t.Errorf("%s: got %q, %v; want %q", command, got, err, want)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func TestEachFormReachesItsHostWithTheRunsKeyAlone(t *testing.T) {
	t.Parallel()
	home := sshuretest.NewHome(t)
	hosts := map[string]*sshuretest.SSHD{"web": namedHost(t, home, "web"), "db": namedHost(t, home, "db")}
	g, otherRun := start(t, home, "web", "db"), start(t, home, "web")
	for name, host := range hosts {
		for form, login := range g.forms(name) {
			client, err := login(g.config("anyone"))
			if err != nil {
				t.Fatalf("%s by %s: %v", name, form, err)
			}
			wantOutput(t, client, "cat /etc/name", name)

			for _, auth := range []ssh.AuthMethod{ssh.PublicKeys(host.Key), otherRun.config("").Auth[0], ssh.Password("")} {
				config := g.config("anyone")
				config.Auth = []ssh.AuthMethod{auth}
				_, err = login(config)
				wantError(t, err, "unable to authenticate")
			}
		}
		// One for each form, and one for each wrong key behind the bastion, which had seen the right one.
		if logins := strings.Count(host.Log(), "Accepted publickey"); logins != 3+3 {
			t.Errorf("%s was logged in to %d times", name, logins)
		}
	}
}

func TestAnotherKeyCausesNoLogin(t *testing.T) {
	t.Parallel()
	home, relay := sshuretest.NewHome(t), sshuretest.NewRelay(t, sshuretest.NewServer(t, sshuretest.Config{}))
	home.Add("web", relay)
	g := start(t, home, "web")
	config := g.config("web")
	config.Auth = []ssh.AuthMethod{ssh.PublicKeys(relay.Key)}
	if _, err := g.login(net.Dial, g.Addr.String(), config); err == nil || relay.Connections() != 0 {
		t.Errorf("%v, after %d connections to the host", err, relay.Connections())
	}
}

func TestUnlistedHostsAreRefused(t *testing.T) {
	t.Parallel()
	home := sshuretest.NewHome(t)
	namedHost(t, home, "web")
	unlisted := sshuretest.NewRelay(t, sshuretest.NewServer(t, sshuretest.Config{}))
	home.Add("db", unlisted)
	client := start(t, home, "web").as("db")

	_, err := client.NewSession()
	wantError(t, err, "is not one of this gateway's hosts")
	_, err = client.Dial("tcp", "db:22")
	wantError(t, err, "is not one")
	_, err = client.Dial("tcp", fmt.Sprint("localhost:", unlisted.Port))
	wantError(t, err, "is not one")
	_, err = client.Dial("unix", filepath.Join(home.Dir, "socket"))
	wantError(t, err, "is not one")
	_, err = client.Listen("tcp", "127.0.0.1:0")
	wantError(t, err, "denied")
	if unlisted.Connections() != 0 {
		t.Error("the unlisted host was dialled")
	}
}

func TestBastionNeverGuessesBetweenHosts(t *testing.T) {
	t.Parallel()
	home, keys := sshuretest.NewHome(t), []*sshuretest.Key{sshuretest.NewKey(t, sshuretest.Ed25519)}
	shared := sshuretest.NewSSHD(t, sshuretest.Config{Accounts: []sshuretest.Account{{Name: "root", Keys: keys}, {Name: "bob", Keys: keys}}})
	home.Add("shared", shared)
	web := namedHost(t, home, "web")
	home.Add("far", web, "ProxyJump shared")
	g := start(t, home, "root@shared", "bob@shared", "web", "far")
	bastion := g.as(gateway.BastionUser)

	for _, user := range []string{"root", "bob"} {
		client, err := g.login(bastion.Dial, shared.Addr(), g.config(user))
		check(t, err)
		wantOutput(t, client, "id -un", user+"\n")
	}
	_, err := g.login(bastion.Dial, shared.Addr(), g.config("eve"))
	wantError(t, err, "unable to authenticate")
	_, err = bastion.Dial("tcp", web.Addr())
	wantError(t, err, "could be")

	// A login to one listed host serves as a bastion to the others too.
	client, err := g.login(g.as("bob@shared").Dial, "far:22", g.config("anyone"))
	check(t, err)
	wantOutput(t, client, "cat /etc/name", "web")
}

func TestSessionsPassEverythingOn(t *testing.T) {
	t.Parallel()
	home := sshuretest.NewHome(t)
	namedHost(t, home, "web")
	client := start(t, home, "web").as("web")

	t.Run("input, output and status", func(t *testing.T) {
		input := make([]byte, 5<<20)
		rand.Read(input)
		session, err := client.NewSession()
		check(t, err)
		var stdout, stderr bytes.Buffer
		session.Stdin, session.Stdout, session.Stderr = bytes.NewReader(input), &stdout, &stderr
		exit, _ := errors.AsType[*ssh.ExitError](session.Run("tee copy; cat copy >&2; exit 7"))
		if exit == nil || exit.ExitStatus() != 7 || !bytes.Equal(stdout.Bytes(), input) || !bytes.Equal(stderr.Bytes(), input) {
			t.Errorf("%v, with %d and %d bytes of %d", exit, stdout.Len(), stderr.Len(), len(input))
		}
	})
	t.Run("terminal and signal", func(t *testing.T) {
		session, err := client.NewSession()
		check(t, err)
		check(t, session.RequestPty("xterm", 24, 80, nil))
		stdout, _ := session.StdoutPipe()
		_, _ = session.StdinPipe()
		check(t, session.Start(`stty size; until [ "$(stty size)" = "50 132" ]; do sleep 0.01; done; stty size; exec sleep 600`))
		var rows, columns, newRows, newColumns int
		_, _ = fmt.Fscanln(stdout, &rows, &columns)
		check(t, session.WindowChange(50, 132))
		_, _ = fmt.Fscanln(stdout, &newRows, &newColumns)
		check(t, session.Signal(ssh.SIGTERM))
		if exit, _ := errors.AsType[*ssh.ExitError](session.Wait()); exit == nil || exit.Signal() != "TERM" || columns != 80 || newColumns != 132 {
			t.Errorf("%v, with %d and then %d columns", exit, columns, newColumns)
		}
	})
	t.Run("more at once than MaxSessions", func(t *testing.T) {
		var sessions sync.WaitGroup
		for i := range 60 {
			sessions.Go(func() { wantOutput(t, client, fmt.Sprint("cat; printf ", i), strconv.Itoa(i)) })
		}
		sessions.Wait()
	})
	t.Run("no agent", func(t *testing.T) {
		session, err := client.NewSession()
		check(t, err)
		defer session.Close()
		if ok, _ := session.SendRequest("auth-agent-req@openssh.com", true, nil); ok {
			t.Error("agent forwarding was granted")
		}
	})
}

// echo answers each connection with what it was sent, once that has ended.
func echo(t *testing.T, listener net.Listener, err error) (port string) {
	t.Helper()
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			sent, _ := io.ReadAll(conn)
			_, _ = conn.Write(sent)
			conn.Close()
		}
	}()
	_, port, _ = net.SplitHostPort(listener.Addr().String())
	return port
}

func wantEcho(t *testing.T, dial func(network, addr string) (net.Conn, error), network, addr string) {
	t.Helper()
	conn, err := dial(network, addr)
	check(t, err)
	defer conn.Close()
	_, _ = io.WriteString(conn, "ping")
	check(t, conn.(interface{ CloseWrite() error }).CloseWrite())
	if got, _ := io.ReadAll(conn); string(got) != "ping" {
		t.Errorf("%s answered %q", addr, got)
	}
}

func TestForwards(t *testing.T) {
	t.Parallel()
	home := sshuretest.NewHome(t)
	host := namedHost(t, home, "web")
	namedHost(t, home, "db")
	g := start(t, home, "web", "db")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	port := echo(t, listener, err)
	listener, err = net.Listen("unix", host.Path("/run/docker.sock"))
	echo(t, listener, err)
	host.Run("chmod 666 /run/docker.sock")

	for form, login := range g.forms("web") {
		client, err := login(g.config("anyone"))
		check(t, err)
		wantEcho(t, client.Dial, "tcp", "127.0.0.1:"+port)
		wantEcho(t, client.Dial, "unix", "/run/docker.sock")
		_, err = client.Dial("unix", "/run/missing.sock")
		wantError(t, err, "/run/missing.sock")

		listener, err := client.Listen("tcp", "127.0.0.1:0")
		wantEcho(t, net.Dial, "tcp", "127.0.0.1:"+echo(t, listener, err))
		socket := "/home/alice/" + form
		listener, err = client.Listen("unix", socket)
		echo(t, listener, err)
		wantEcho(t, net.Dial, "unix", host.Path(socket))
	}
	wantEcho(t, g.as(gateway.BastionUser).Dial, "tcp", "web:"+port)
	wantEcho(t, g.as(gateway.BastionUser).Dial, "tcp", "127.0.0.1:"+port)
}

func TestAFailedLoginIsDiagnosedAndTriedAgain(t *testing.T) {
	t.Parallel()
	home := sshuretest.NewHome(t)
	host := namedHost(t, home, "web")
	host.Stop()
	g := start(t, home, "web")
	for form, login := range g.forms("web") {
		var banner string
		config := g.config("anyone")
		config.BannerCallback = func(text string) error { banner += text; return nil }
		if _, err := login(config); err == nil || !strings.Contains(banner+err.Error(), "fix:") {
			t.Errorf("by %s: %v, after the banner %q", form, err, banner)
		}
	}
	if len(g.failures) != 1 || !errors.Is(<-g.failures, sshure.ConnectionRefused) {
		t.Error("want the refused connection reported once")
	}
	host.Start()
	wantOutput(t, g.as("web"), "cat /etc/name", "web")
}

func TestADeadLinkGivesNoStatusAndIsMadeAnew(t *testing.T) {
	t.Parallel()
	home, relay := sshuretest.NewHome(t), sshuretest.NewRelay(t, sshuretest.NewSSHD(t, sshuretest.Config{}))
	home.Add("web", relay)
	g := start(t, home, "web")
	client, listening := g.as("web"), g.as("web")
	_, err := listening.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	session, err := client.NewSession()
	check(t, err)
	check(t, session.Start("sleep 600"))

	relay.Cut()
	if err := session.Wait(); !errors.As(err, new(*ssh.ExitMissingError)) {
		t.Errorf("the command ended with %v", err)
	}
	_ = listening.Wait() // a tool with a remote forward is hung up on
	wantOutput(t, client, "echo again", "again\n")
}

func TestCloseEndsEverythingButTheHostKey(t *testing.T) {
	t.Parallel()
	home, relay := sshuretest.NewHome(t), sshuretest.NewRelay(t, sshuretest.NewSSHD(t, sshuretest.Config{}))
	home.Add("web", relay)
	g := start(t, home, "web")
	client := g.as("web")
	session, err := client.NewSession()
	check(t, err)
	relay.Stall()
	ended := make(chan error)
	go func() { ended <- session.Run("true") }()

	check(t, g.Close())
	if err := <-ended; err == nil {
		t.Error("a command that never ran succeeded")
	}
	_ = client.Wait()
	if _, err := os.Stat(g.KeyFile); err == nil {
		t.Error("the key is left behind")
	}
	next := start(t, home, "web")
	if !bytes.Equal(next.HostKey.Marshal(), g.HostKey.Marshal()) || bytes.Equal(next.PrivateKey, g.PrivateKey) {
		t.Error("want the same host key and a new client key")
	}
}

func TestStartRefusesBadInput(t *testing.T) {
	t.Parallel()
	home := sshuretest.NewHome(t)
	client := &sshure.Client{ConfigFile: home.Config}
	defer client.Close()
	damaged := home.WriteFile("gateway_host_key", "damaged")
	for text, hosts := range map[string][]sshure.Host{
		"listed twice": sshure.Hosts("web", "web"),
		"at most":      make([]sshure.Host, gateway.MaxHosts+1),
		damaged:        sshure.Hosts("web"),
	} {
		_, err := gateway.Start(t.Context(), client, hosts, gateway.Options{Dir: home.Dir})
		wantError(t, err, text)
	}
}

func TestALoginThatAsksAPersonIsMadeOnce(t *testing.T) {
	t.Parallel()
	home := sshuretest.NewHome(t)
	relay := sshuretest.NewRelay(t, sshuretest.NewSSHD(t, sshuretest.Config{
		Lines: []string{"KbdInteractiveAuthentication yes", "AuthenticationMethods publickey,keyboard-interactive"},
		Setup: "sed -i '1c auth required pam_exec.so expose_authtok /bin/true\\nauth required pam_permit.so' /etc/pam.d/sshd",
	}))
	home.Add("web", relay, "IdentityAgent none")
	ring, err := keyring.Open(home.State)
	check(t, err)
	client := &sshure.Client{ConfigFile: home.Config, CacheDir: home.Cache, Keyring: ring, Prompt: func(context.Context, sshure.Prompt) (string, error) { return "", nil }}
	defer client.Close()
	g, err := gateway.Start(t.Context(), client, sshure.Hosts("web"), gateway.Options{})
	check(t, err)
	defer g.Close()
	for range 3 {
		login := tool{Gateway: g, t: t}.as("web")
		wantOutput(t, login, "echo in", "in\n")
		login.Close()
	}
	if n := relay.Connections(); n != 1 {
		t.Errorf("%d logins", n)
	}
}
