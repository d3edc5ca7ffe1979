package soak

import (
	"bytes"
	"context"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/gateway"
	"github.com/sshure/sshure/keyring"
	"github.com/sshure/sshure/sshconfig"
	"github.com/sshure/sshure/sshuretest"
	"github.com/sshure/sshure/tunnel"
)

var payload = bytes.Repeat([]byte("0123456789abcde\n"), 2048)

// A job sends the payload to the host, and returns what came back.
type job func(context.Context) ([]byte, error)

// A rig is one client with a tunnel and a gateway, to a host behind a jump host.
type rig struct {
	*testing.T
	client       *sshure.Client
	gateway      *gateway.Gateway
	links        []*sshuretest.Relay // to the host, and to the jump host
	jobs         map[string]job
	done, broken atomic.Int64
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRig(t *testing.T) *rig {
	web := sshuretest.NewRelay(t, sshuretest.NewSSHD(t, sshuretest.Config{}))
	jump := sshuretest.NewRelay(t, sshuretest.NewSSHD(t, sshuretest.Config{}))
	home := sshuretest.NewHome(t)
	home.Add("web", web, "ProxyJump jump")
	home.Add("jump", jump)
	keys, err := keyring.Open(home.State)
	check(t, err)
	r := &rig{T: t, links: []*sshuretest.Relay{web, jump}}
	r.client = &sshure.Client{
		ConfigFile: home.Config, CacheDir: home.Cache, Keyring: keys,
		Options: []string{"IdentityAgent none"}, KeepAlive: time.Second,
	}
	t.Cleanup(func() { r.client.Close() })

	echo := sshconfig.Endpoint{Host: "127.0.0.1", Port: serveEcho(t)}
	tun, err := tunnel.Open(t.Context(), r.client, sshure.Host{Name: "web"}, tunnel.Hooks{},
		sshconfig.Forward{Kind: sshconfig.LocalForward, Target: echo},
		sshconfig.Forward{Kind: sshconfig.RemoteForward, Target: echo})
	check(t, err)
	t.Cleanup(func() { check(t, tun.Close()) })
	r.gateway, err = gateway.Start(t.Context(), r.client, sshure.Hosts("web"), gateway.Options{})
	check(t, err)
	t.Cleanup(func() { check(t, r.gateway.Close()) })

	r.jobs = map[string]job{
		"a command":        r.command,
		"a local forward":  through(tun.Forwards()[0]),
		"a remote forward": through(tun.Forwards()[1]),
		"the gateway":      r.lentCommand,
	}
	return r
}

// run runs a job once. A broken link may fail it, but never change its result.
func (r *rig) run(name string, job job) error {
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	got, err := job(ctx)
	switch {
	case ctx.Err() != nil:
		r.Errorf("%s hung: %v", name, err)
	case err != nil:
		r.broken.Add(1)
	case !bytes.Equal(got, payload):
		r.Errorf("%s reported success, but other bytes came back", name)
	default:
		r.done.Add(1)
	}
	return err
}

func (r *rig) command(ctx context.Context) ([]byte, error) {
	conn, err := r.client.Connect(ctx, "web")
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	cmd := conn.Command(ctx, "cat")
	cmd.Stdin = bytes.NewReader(payload)
	return cmd.Output()
}

// lentCommand is a tool that logs in to the gateway for one command.
func (r *rig) lentCommand(ctx context.Context) ([]byte, error) {
	key, err := ssh.ParsePrivateKey(r.gateway.PrivateKey)
	if err != nil {
		return nil, err
	}
	tool, err := ssh.Dial("tcp", r.gateway.Addr.String(), &ssh.ClientConfig{
		User: "web", Auth: []ssh.AuthMethod{ssh.PublicKeys(key)}, HostKeyCallback: ssh.FixedHostKey(r.gateway.HostKey),
	})
	if err != nil {
		return nil, err
	}
	defer tool.Close()
	defer context.AfterFunc(ctx, func() { tool.Close() })()
	session, err := tool.NewSession()
	if err != nil {
		return nil, err
	}
	session.Stdin = bytes.NewReader(payload)
	return session.Output("cat")
}

func through(forward sshconfig.Forward) job {
	return func(ctx context.Context) ([]byte, error) {
		conn, err := net.Dial("tcp", tunnel.Address(forward.Listen))
		if err != nil {
			return nil, err
		}
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		if _, err := conn.Write(payload); err != nil {
			return nil, err
		}
		got := make([]byte, len(payload))
		_, err = io.ReadFull(conn, got)
		return got, err
	}
}

func serveEcho(t *testing.T) (port int) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				// Hiding ReadFrom keeps io.Copy from pooling pipes, which would count as descriptors.
				_, _ = io.Copy(struct{ io.Writer }{conn}, struct{ io.Reader }{conn})
			}()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}
