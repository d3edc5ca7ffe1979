package sshure_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/keyring"
	"github.com/sshure/sshure/sshconfig"
	"github.com/sshure/sshure/sshuretest"
)

const sntrupOnly = "KexAlgorithms sntrup761x25519-sha512@openssh.com"

func relayed(t *testing.T, lines ...string) (*sshure.Client, *sshuretest.Relay, *sshuretest.Home) {
	t.Helper()
	relay, home := sshuretest.NewRelay(t, sshuretest.NewSSHD(t, sshuretest.Config{})), sshuretest.NewHome(t)
	home.Add("h", relay, lines...)
	return clientIn(t, home), relay, home
}

func TestConnectSharesAndLoginDoesNot(t *testing.T) {
	t.Parallel()
	client, relay, _ := relayed(t)
	conns := make([]*sshure.Conn, 8)
	var all sync.WaitGroup
	for i := range conns {
		all.Go(func() { conns[i] = must(client.Connect(t.Context(), "h")) })
	}
	all.Wait()
	for _, conn := range conns[1:] {
		must(0, errors.Join(conn.Close(), conn.Close()))
	}
	echoes(t, conns[0])
	echoes(t, must(client.Login(t.Context(), "h")))
	if n := relay.Connections(); n != 2 {
		t.Errorf("%d connections, want one shared and one new", n)
	}

	relay.Cut()
	<-conns[0].Done()
	again := connected(t, client, hostH)
	echoes(t, again)
	must(0, again.Close())
	<-again.Done()

	must(0, client.Close())
	if _, err := client.Connect(t.Context(), "h"); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a closed client gave %v", err)
	}
}

func TestOneBastionConnectionServesAll(t *testing.T) {
	t.Parallel()
	client, bastion, home := relayed(t)
	home.Add("web*", sshuretest.NewSSHD(t, sshuretest.Config{}), "ProxyJump h")
	var hosts []sshure.Host
	for i := range 30 {
		hosts = append(hosts, sshure.Host{Name: fmt.Sprint("web", i)})
	}
	run := func() {
		for r := range sshure.Each(t.Context(), client, hosts, func(ctx context.Context, conn *sshure.Conn) (int, error) {
			return 0, conn.Command(ctx, "true").Run()
		}) {
			if r.Err != nil {
				t.Errorf("%s: %v", r.Host.Name, r.Err)
			}
		}
	}
	run()
	bastion.Cut()
	run()
	if n := bastion.Connections(); n != 2 {
		t.Errorf("%d connections to the bastion, want one before the cut and one after", n)
	}
}

func TestJumpHostGetsNoPassword(t *testing.T) {
	t.Parallel()
	account := []sshuretest.Account{{Name: "alice", Password: "secret"}}
	client, _, home := oneHost(t, sshuretest.Config{Accounts: account}, "IdentityFile none")
	home.Add("web", sshuretest.NewSSHD(t, sshuretest.Config{Accounts: account}), "ProxyJump h")
	client.Password = sshure.Password("secret")
	_, err := client.ConnectHost(t.Context(), sshure.Host{Name: "web", Password: client.Password})
	var failure *sshure.LoginError
	if !errors.As(err, &failure) || failure.Hop != "h" || !failure.Jump || failure.Cause != sshure.NoCredentials {
		t.Errorf("got %v, want no credentials for the jump host", err)
	}
}

func TestJumpLoopIsBadInput(t *testing.T) {
	t.Parallel()
	home := sshuretest.NewHome(t)
	home.Append("Host a", "ProxyJump b", "Host b", "ProxyJump a")
	var bad *sshconfig.Error
	if _, err := clientIn(t, home).Resolve(t.Context(), sshure.Host{Name: "a"}); !errors.As(err, &bad) || bad.Origin.Line == 0 {
		t.Errorf("got %v, want an error with file and line", err)
	}
}

func TestSessionsQueue(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]sshuretest.Config{
		"one":          {Lines: []string{"MaxSessions 1"}},
		"ten":          {},
		"system's ssh": {Lines: []string{sntrupOnly}},
		"dropbear":     {Daemon: sshuretest.Dropbear},
		"tinysshd":     {Daemon: sshuretest.TinySSH},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client, _, _ := oneHost(t, config)
			conn := connected(t, client, hostH)
			for range 3 {
				echoes(t, conn)
			}
			var all sync.WaitGroup
			for range 25 {
				all.Go(func() { echoes(t, conn) })
			}
			all.Wait()
		})
	}
}

func TestKeepAliveEndsAStalledLink(t *testing.T) {
	t.Parallel()
	client, relay, _ := relayed(t, "ServerAliveCountMax 2")
	client.KeepAlive = time.Second
	cmd := connected(t, client, hostH).Shell(t.Context(), "echo started; sleep 100")
	out := must(cmd.StdoutPipe())
	must(0, cmd.Start())
	must(io.ReadFull(out, make([]byte, len("started\n"))))
	relay.Stall()
	if err := cmd.Wait(); sshure.StatusOf(err) != sshure.StatusUnknown {
		t.Errorf("got %v, want an unknown outcome", err)
	}
}

func TestPromptsTakeTurnsAndStopTheClock(t *testing.T) {
	t.Parallel()
	key := newKeys(t, 1)[0]
	home := sshuretest.NewHome(t)
	accounts := []sshuretest.Account{{Name: "alice", Keys: []*sshuretest.Key{key}, Password: "typed"}}
	for _, name := range []string{"a", "b", "c"} {
		host := sshuretest.NewSSHD(t, sshuretest.Config{Accounts: accounts, Lines: []string{"AuthenticationMethods publickey,password"}})
		home.Add(name, host, "IdentityFile "+home.Dir+"/locked")
	}
	home.WriteFile("locked", key.PEM(t, "typed"))
	client := clientIn(t, home)
	client.LoginTimeout = 8 * time.Second
	var open atomic.Bool
	asked := map[sshure.PromptKind]int{}
	client.Prompt = func(_ context.Context, p sshure.Prompt) (string, error) {
		if open.Swap(true) {
			t.Error("two prompts at once")
		}
		defer open.Store(false)
		if asked[p.Kind]++; p.Kind == sshure.AskPassphrase {
			time.Sleep(client.LoginTimeout)
		}
		return "typed", nil
	}
	for range 2 {
		for r := range sshure.Each(t.Context(), client, sshure.Hosts("a", "b", "c"), func(context.Context, *sshure.Conn) (int, error) { return 0, nil }) {
			if r.Err != nil {
				t.Error(r.Err)
			}
		}
	}
	if asked[sshure.AskPassphrase] != 1 || asked[sshure.AskPassword] != 3 {
		t.Errorf("asked %v, want the passphrase once and each host's password once", asked)
	}
}

func TestProofCountsOnlyItsKey(t *testing.T) {
	t.Parallel()
	for name, lines := range map[string][]string{"native": nil, "system's ssh": {sntrupOnly}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			keys := newKeys(t, 4)
			configured, inMemory, elsewhere, second, stranger := keys[0], keys[1], keys[2], keys[3], newKeys(t, 1)[0]
			client, host, home := oneHost(t, sshuretest.Config{Lines: lines, Accounts: []sshuretest.Account{{Name: "alice", Keys: keys, Password: "right"}}})
			home.Append("Host h", "IdentityFile "+second.Path)
			for _, c := range []struct {
				key  *sshuretest.Key
				in   bool
				want sshure.Outcome
			}{{configured, true, sshure.Accepted}, {second, true, sshure.Accepted}, {inMemory, true, sshure.Accepted}, {elsewhere, false, sshure.Accepted}, {stranger, false, sshure.Refused}} {
				conn, err := client.LoginHost(t.Context(), sshure.Host{
					Name: "h", OnlyKey: c.key.PublicKey(), HostKey: host.HostKey, Signers: []ssh.Signer{inMemory, stranger}, Password: sshure.Password("right"),
				})
				var attempts []sshure.Attempt
				if failure := new(sshure.LoginError); errors.As(err, &failure) {
					attempts = failure.Attempts
				} else if err == nil {
					attempts = conn.Info().Attempts
				}
				if (err == nil) != c.in || len(attempts) != 1 || attempts[0].Outcome != c.want {
					t.Errorf("proof gave %v with %v; want in=%t, %s", err, attempts, c.in, c.want)
				}
			}
			_, err := client.LoginHost(t.Context(), sshure.Host{Name: "h", HostKey: stranger.PublicKey()})
			if !errors.Is(err, sshure.HostKeyChanged) {
				t.Errorf("another pinned key gave %v", err)
			}
		})
	}
}

// Our own keys and a supplied password neither hide ssh's keys behind MaxAuthTries
// nor are hidden by them.
func TestMaxAuthTriesHidesNothingOfOurs(t *testing.T) {
	t.Parallel()
	keys := newKeys(t, 8)
	agent := "IdentityAgent " + sshuretest.NewAgent(t, keys[:6]...).Socket
	login := func(t *testing.T, account sshuretest.Account, saved map[*sshuretest.Key]keyring.KeyState) (*sshure.Conn, error) {
		account.Name = "alice"
		client, _, _ := oneHost(t, sshuretest.Config{Accounts: []sshuretest.Account{account}}, agent, "IdentityFile none")
		for key, state := range saved {
			must(client.Keyring.Update(t.Context(), must(client.Resolve(t.Context(), hostH)).Ref, func(r *keyring.Record) error {
				r.AddKey(must(keyring.NewKey(key.Private, state)))
				return nil
			}))
		}
		if account.Password != "" {
			client.Password = sshure.Password(account.Password)
		}
		return client.Connect(t.Context(), "h")
	}
	if _, err := login(t, sshuretest.Account{Keys: keys[5:6]}, map[*sshuretest.Key]keyring.KeyState{keys[6]: keyring.Current}); err != nil {
		t.Errorf("ssh's sixth key after a managed one: %v", err)
	}
	conn, err := login(t, sshuretest.Account{Keys: keys[7:]}, map[*sshuretest.Key]keyring.KeyState{keys[7]: keyring.Archived})
	if err != nil || !strings.Contains(fmt.Sprint(conn.Info().Warnings), "archived") {
		t.Errorf("an archived key after a full agent: %v", err)
	}
	if _, err := login(t, sshuretest.Account{Password: "right"}, nil); err != nil {
		t.Errorf("a password after a full agent: %v", err)
	}
}

func TestForwardsThroughTheSystemSSH(t *testing.T) {
	t.Parallel()
	client, _, _ := oneHost(t, sshuretest.Config{Lines: []string{sntrupOnly}})
	conn := connected(t, client, hostH)
	if conn.Info().SystemSSH == "" || conn.Info().HostKey == nil || conn.Info().Credential.Key == nil {
		t.Errorf("info lacks the reason or a key: %+v", conn.Info())
	}
	if _, _, err := conn.SSH().SendRequest("keepalive@openssh.com", true, nil); err != nil {
		t.Error(err)
	}
	listener := must(conn.Listen(t.Context(), "tcp", "127.0.0.1:0"))
	defer listener.Close()
	near := must(conn.DialContext(t.Context(), "tcp", listener.Addr().String()))
	must(io.WriteString(near, "there and back"))
	must(0, near.Close())
	far := must(listener.Accept())
	defer far.Close()
	if got := must(io.ReadAll(far)); string(got) != "there and back" {
		t.Errorf("read %q", got)
	}
}

func TestTrustOfAKeyThatOnlyTheSystemSSHCanFetch(t *testing.T) {
	t.Parallel()
	host, home := sshuretest.NewSSHD(t, sshuretest.Config{Lines: []string{sntrupOnly}}), sshuretest.NewHome(t)
	home.AddUnknown("h", host)
	client := clientIn(t, home)
	if _, err := client.Connect(t.Context(), "h"); !errors.Is(err, sshure.HostKeyUnknown) {
		t.Errorf("got %v, want an unknown host key", err)
	}
	must(0, must(client.HostKey(t.Context(), hostH)).Trust())
	echoes(t, connected(t, client, hostH))
}

func TestSavedRouteBeatsConfigButNotTheHost(t *testing.T) {
	t.Parallel()
	client, host, _ := oneHost(t, sshuretest.Config{})
	moved := sshuretest.NewRelay(t, host)
	must(client.Keyring.Update(t.Context(), must(client.Resolve(t.Context(), hostH)).Ref, func(r *keyring.Record) error {
		r.Routes = []keyring.Route{{Port: moved.Port, HostKeyAlias: fmt.Sprintf("[127.0.0.1]:%d", host.Port)}}
		return nil
	}))
	port := func(h sshure.Host) int { return must(client.LoginHost(t.Context(), h)).Target().Settings.Port }
	if got := port(hostH); got != moved.Port {
		t.Errorf("port %d, want the saved %d", got, moved.Port)
	}
	if got := port(sshure.Host{Name: "h", Port: host.Port}); got != host.Port {
		t.Errorf("port %d, want the host's own %d", got, host.Port)
	}
	moved.Down()
	if got := port(hostH); got != host.Port {
		t.Errorf("port %d, want the configured %d once the saved one is down", got, host.Port)
	}
}
