package tunnel_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/net/proxy"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/keyring"
	"github.com/sshure/sshure/sshconfig"
	"github.com/sshure/sshure/sshuretest"
	"github.com/sshure/sshure/tunnel"
)

type rig struct {
	*testing.T
	sshd   *sshuretest.SSHD
	relay  *sshuretest.Relay
	client *sshure.Client
	// dir is seen by both sides.
	dir      string
	failed   chan error
	restored chan bool
}

func newRig(t *testing.T, sshdLines ...string) *rig {
	t.Parallel()
	r := &rig{T: t, sshd: sshuretest.NewSSHD(t, sshuretest.Config{Lines: sshdLines}), dir: sshuretest.TempDir(t)}
	r.failed, r.restored = make(chan error, 100), make(chan bool, 100)
	r.relay = sshuretest.NewRelay(t, r.sshd)
	home := sshuretest.NewHome(t)
	home.Add("web", r.relay)
	keys, err := keyring.Open(home.State)
	r.must(errors.Join(err, os.Chmod(r.dir, 0o777)))
	r.client = &sshure.Client{ConfigFile: home.Config, Keyring: keys, CacheDir: home.Cache}
	t.Cleanup(func() { r.client.Close() })
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) tryOpen(forwards ...sshconfig.Forward) (*tunnel.Tunnel, error) {
	hooks := tunnel.Hooks{Failed: func(err error) { r.failed <- err }, Restored: func() { r.restored <- true }}
	return tunnel.Open(r.Context(), r.client, sshure.Host{Name: "web"}, hooks, forwards...)
}

func (r *rig) open(forwards ...sshconfig.Forward) *tunnel.Tunnel {
	r.Helper()
	t, err := r.tryOpen(forwards...)
	r.must(err)
	r.Cleanup(func() { t.Close() })
	return t
}

// echo starts a server that answers only after its client has finished sending.
func (r *rig) echo(network string) sshconfig.Endpoint {
	at := sshconfig.Endpoint{Host: "127.0.0.1"}
	if network == "unix" {
		at = sshconfig.Endpoint{Path: r.dir + "/echo"}
	}
	listener, err := net.Listen(network, tunnel.Address(at))
	r.must(err)
	r.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			data, _ := io.ReadAll(conn)
			_, _ = conn.Write(data)
			conn.Close()
		}
	}()
	if network == "unix" {
		r.must(os.Chmod(at.Path, 0o777))
	} else {
		at.Port = listener.Addr().(*net.TCPAddr).Port
	}
	return at
}

func (r *rig) dial(at sshconfig.Endpoint) net.Conn {
	r.Helper()
	network := "tcp"
	if at.Path != "" {
		network = "unix"
	}
	conn, err := net.Dial(network, tunnel.Address(at))
	r.must(err)
	r.Cleanup(func() { conn.Close() })
	return conn
}

func (r *rig) roundTrip(conn net.Conn) {
	r.Helper()
	want := make([]byte, 300_000)
	rand.Read(want)
	_, err := conn.Write(want)
	r.must(errors.Join(err, conn.(interface{ CloseWrite() error }).CloseWrite()))
	if got, err := io.ReadAll(conn); err != nil || !bytes.Equal(got, want) {
		r.Errorf("through %s came %d of %d bytes: %v", conn.RemoteAddr(), len(got), len(want), err)
	}
}

// everyKind returns forwards from ports and sockets to both, in both directions.
func (r *rig) everyKind() (forwards []sshconfig.Forward) {
	for _, target := range []sshconfig.Endpoint{r.echo("tcp"), r.echo("unix")} {
		for _, kind := range []sshconfig.Keyword{sshconfig.LocalForward, sshconfig.RemoteForward} {
			port := sshconfig.Endpoint{Port: sshuretest.FreePort(r)}
			socket := sshconfig.Endpoint{Path: fmt.Sprint(r.dir, "/", len(forwards))}
			forwards = append(forwards, sshconfig.Forward{Kind: kind, Listen: port, Target: target}, sshconfig.Forward{Kind: kind, Listen: socket, Target: target})
		}
	}
	return forwards
}

func TestEveryKindWorksAndOutlastsACut(t *testing.T) {
	r := newRig(t)
	open := r.open(r.everyKind()...)
	for range 2 {
		for _, f := range open.Forwards() {
			r.roundTrip(r.dial(f.Listen))
			if info, err := os.Stat(f.Listen.Path); f.Listen.Path != "" && (err != nil || info.Mode().Perm() != 0o600) {
				t.Errorf("%s is not private: %v, %v", f.Listen.Path, info, err)
			}
		}
		r.relay.Cut()
		<-r.restored
	}
	r.must(open.Close())
	if left, _ := os.ReadDir(r.dir); len(left) != 1 {
		t.Errorf("want only the server's socket, got %v", left)
	}
}

func TestConnectionWaitsForTheLink(t *testing.T) {
	r := newRig(t)
	at := r.open(sshconfig.Forward{Kind: sshconfig.LocalForward, Target: r.echo("tcp")}).Forwards()[0].Listen
	r.relay.Down()
	sshuretest.Eventually(t, "a new try", func() bool { return r.relay.Connections() > 1 })
	waiting := r.dial(at)
	r.relay.Resume()
	r.roundTrip(waiting)
}

func TestRefusedLoginEndsTheTunnel(t *testing.T) {
	r := newRig(t)
	open := r.open(sshconfig.Forward{Kind: sshconfig.DynamicForward})
	r.sshd.Run("rm /home/alice/.ssh/authorized_keys")
	r.relay.Cut()
	<-open.Done()
	if err := open.Close(); !errors.Is(err, sshure.KeyRefused) || r.relay.Connections() != 2 {
		t.Errorf("after %d connections: %v", r.relay.Connections(), err)
	}
}

func TestSOCKS(t *testing.T) {
	r := newRig(t)
	server := r.echo("tcp")
	r.client.Options = []string{fmt.Sprint("PermitRemoteOpen localhost:", server.Port, " 127.0.0.1:", server.Port)}
	forwards := r.open(sshconfig.Forward{Kind: sshconfig.DynamicForward}, sshconfig.Forward{Kind: sshconfig.RemoteForward}).Forwards()
	for i, f := range forwards {
		socks, err := proxy.SOCKS5("tcp", tunnel.Address(f.Listen), nil, nil)
		r.must(err)
		for _, host := range []string{"127.0.0.1", "localhost"} {
			conn, err := socks.Dial("tcp", fmt.Sprint(host, ":", server.Port))
			r.must(err)
			r.roundTrip(conn)
			conn.Close()
		}
		_, err = socks.Dial("tcp", fmt.Sprint("127.0.0.1:", sshuretest.FreePort(t)))
		why := <-r.failed
		if err == nil || i == 0 && !errors.Is(why, sshure.PortClosed) || i == 1 && !strings.Contains(why.Error(), "PermitRemoteOpen") {
			t.Errorf("%s to a closed port: %v; reported as %v", f.Kind, err, why)
		}

		conn := r.dial(f.Listen)
		_, _ = conn.Write(append([]byte{4, 1, byte(server.Port >> 8), byte(server.Port), 0, 0, 0, 1}, "me\x00localhost\x00"...))
		reply := make([]byte, 8)
		if _, err := io.ReadFull(conn, reply); err != nil || reply[1] != 0x5a {
			t.Fatalf("SOCKS 4a: %v, %v", reply, err)
		}
		r.roundTrip(conn)
	}
}

func TestListensOnLoopbackOnly(t *testing.T) {
	r := newRig(t)
	port := r.open(sshconfig.Forward{Kind: sshconfig.DynamicForward}).Forwards()[0].Listen.Port
	table, err := os.ReadFile("/proc/net/tcp")
	r.must(err)
	if want := fmt.Sprintf(" 0100007F:%04X 00000000:0000 0A", port); !strings.Contains(string(table), want) {
		t.Errorf("no listener on 127.0.0.1:%d alone", port)
	}
}

func TestOpensAllOrNone(t *testing.T) {
	r := newRig(t, "AllowTcpForwarding local")
	server := r.echo("tcp")
	first := sshconfig.Forward{Kind: sshconfig.LocalForward, Listen: sshconfig.Endpoint{Path: r.dir + "/first"}, Target: server}
	_, err := r.tryOpen(first, sshconfig.Forward{Kind: sshconfig.RemoteForward, Target: server})
	if _, statErr := os.Stat(first.Listen.Path); !errors.Is(err, sshure.ForwardingProhibited) || statErr == nil {
		t.Errorf("got %v; the first socket: %v", err, statErr)
	}
}

func TestReplacesOnlyAnAbandonedSocket(t *testing.T) {
	r := newRig(t)
	at := func(path string) sshconfig.Forward {
		return sshconfig.Forward{Kind: sshconfig.DynamicForward, Listen: sshconfig.Endpoint{Path: path}}
	}
	r.must(os.WriteFile(r.dir+"/file", nil, 0o600))
	for _, path := range []string{r.echo("unix").Path, r.dir + "/file"} {
		_, err := r.tryOpen(at(path))
		if _, statErr := os.Stat(path); err == nil || statErr != nil {
			t.Errorf("%s was taken over: %v, %v", path, err, statErr)
		}
	}
	dead, err := net.ListenUnix("unix", &net.UnixAddr{Name: r.dir + "/dead"})
	r.must(err)
	dead.SetUnlinkOnClose(false)
	dead.Close()
	r.open(at(r.dir + "/dead"))
}

func TestLocalhostIsNotSharedWithAnotherListener(t *testing.T) {
	r := newRig(t)
	for _, taken := range []string{"127.0.0.1", "::1"} {
		port := sshuretest.FreePort(t)
		other, err := net.Listen("tcp", net.JoinHostPort(taken, strconv.Itoa(port)))
		if err != nil && taken == "::1" {
			return // This machine has no IPv6, so localhost has one meaning.
		}
		r.must(err)
		t.Cleanup(func() { other.Close() })
		f := sshconfig.Forward{Kind: sshconfig.LocalForward, Listen: sshconfig.Endpoint{Port: port}, Target: r.echo("tcp")}
		if _, err := r.tryOpen(f); !errors.Is(err, syscall.EADDRINUSE) {
			t.Fatalf("with %s taken: %v", taken, err)
		}
		if taken == "::1" {
			f.Listen.Host = "127.0.0.1"
			r.roundTrip(r.dial(r.open(f).Forwards()[0].Listen))
		}
	}
}
