// Package gateway lends a client's logins to tools whose own SSH client cannot
// make them.
//
// A [Gateway] is an SSH server on loopback. The tool logs in to it with a key
// made for this run, and its sessions and forwards go on over the logins of a
// [sshure.Client], with that client's ssh_config, agent, certificates, passwords
// and jump hosts. The tool chooses a host in whichever way it can:
//
//   - it logs in at [Gateway.Addr] with the host's name as its user name;
//   - it logs in at the host's own port in [Gateway.Hosts], with any user name;
//   - it uses Addr as its bastion, as [BastionUser], and the gateway answers the
//     inner connection too.
//
// Hosts are logged in to when the tool first asks for them, so they need not be
// up when the gateway starts.
package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/server"
	"github.com/sshure/sshure/internal/transport"
)

// BastionUser is a user name for logins that use the gateway as a bastion. Any
// name that is not a host's does the same.
const BastionUser = "sshure-gateway"

// MaxHosts is the most that one gateway serves: each takes a port, and room in
// one environment variable.
const MaxHosts = 1000

// Options are the settings of a [Gateway]. The zero value is ready to use.
type Options struct {
	// Dir keeps the gateway's host key, since some tools pin it. The default is
	// the folder of the client's keyring, or if that is not a folder, sshure in
	// the user's configuration folder.
	Dir string
	// Failed, if set, is told why a login to a host failed, unless the last one
	// failed in the same way. The tool is told too, but may not show it. Calls
	// for different hosts may overlap.
	Failed func(sshure.Host, error)
}

// An Endpoint is the loopback port that leads to one host.
type Endpoint struct {
	Host string `json:"host"`
	Port int    `json:"port"`
}

// A Gateway is a running gateway. Its fields are for reading only.
type Gateway struct {
	Addr  netip.AddrPort      // the port for all hosts
	Hosts map[string]Endpoint // a port for each, by name

	PrivateKey []byte // the only key that logs in, as an OpenSSH key file holds it
	KeyFile    string // a file with that key, until Close

	HostKey        ssh.PublicKey
	KnownHostsFile string // a file with HostKey under every name it is shown for, until Close

	upstreams  []*upstream
	hostSigner ssh.Signer
	clientKey  ssh.PublicKey
	dir        string
	stop       context.CancelFunc
	stopped    <-chan struct{}
	serving    sync.WaitGroup
}

// Start starts a gateway to hosts, without connecting to them. It serves until
// ctx ends or Close is called; call Close in either case.
func Start(ctx context.Context, client *sshure.Client, hosts []sshure.Host, options Options) (_ *Gateway, err error) {
	if len(hosts) > MaxHosts {
		return nil, fmt.Errorf("a gateway serves at most %d hosts, not %d", MaxHosts, len(hosts))
	}
	g := &Gateway{Hosts: map[string]Endpoint{}}
	ctx, g.stop = context.WithCancel(ctx)
	g.stopped = ctx.Done()
	defer func() {
		if err != nil {
			g.Close()
		}
	}()
	if g.upstreams, err = resolveAll(ctx, client, hosts, options); err != nil {
		return nil, err
	}
	if err := g.makeKeys(client, options.Dir); err != nil {
		return nil, err
	}

	if g.Addr, err = g.listen(ctx, nil); err != nil {
		return nil, err
	}
	for _, u := range g.upstreams {
		addr, err := g.listen(ctx, u)
		if err != nil {
			return nil, err
		}
		g.Hosts[u.host.Name] = Endpoint{Host: addr.Addr().String(), Port: int(addr.Port())}
	}
	if err := g.writeFiles(); err != nil {
		return nil, err
	}
	return g, nil
}

// resolveAll resolves hosts side by side, since each may cost round trips to Vault.
func resolveAll(ctx context.Context, client *sshure.Client, hosts []sshure.Host, options Options) ([]*upstream, error) {
	upstreams, listed := make([]*upstream, len(hosts)), map[string]bool{}
	for r := range sshure.EachHost(ctx, sshure.Pace{Parallel: 16}, hosts, func(ctx context.Context, host sshure.Host) (*upstream, error) {
		return newUpstream(ctx, client, host, options.Failed)
	}) {
		if r.Err != nil {
			return nil, r.Err
		}
		if listed[r.Host.Name] {
			return nil, fmt.Errorf("%q is listed twice", r.Host.Name)
		}
		upstreams[r.Index], listed[r.Host.Name] = r.Value, true
	}
	return upstreams, nil
}

// listen opens a port that leads to one host or, given nil, to all.
func (g *Gateway) listen(ctx context.Context, only *upstream) (netip.AddrPort, error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return netip.AddrPort{}, err
	}
	g.serving.Go(func() {
		server.Accept(ctx, listener, func(conn net.Conn) {
			if conn = transport.Tune(conn); only == nil {
				g.serveAll(ctx, conn)
			} else {
				g.serveOneOf(ctx, conn, []*upstream{only})
			}
		})
	})
	return netip.ParseAddrPort(listener.Addr().String())
}

// Env returns the variables that tell a tool how to use the gateway, as
// NAME=value. They hold no secret.
func (g *Gateway) Env() []string {
	hosts, _ := json.Marshal(g.Hosts)
	return []string{
		"SSHURE_GATEWAY_HOST=" + g.Addr.Addr().String(),
		"SSHURE_GATEWAY_PORT=" + strconv.Itoa(int(g.Addr.Port())),
		"SSHURE_GATEWAY_KEY=" + g.KeyFile,
		"SSHURE_GATEWAY_KNOWN_HOSTS=" + g.KnownHostsFile,
		"SSHURE_GATEWAY_HOSTS=" + string(hosts),
	}
}

// Close ends the tool's connections, lets go of the logins and removes the files.
func (g *Gateway) Close() error {
	g.stop()
	g.serving.Wait()
	for _, u := range g.upstreams {
		u.release()
	}
	return os.RemoveAll(g.dir)
}
