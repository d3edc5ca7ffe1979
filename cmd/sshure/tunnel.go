package main

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/cmd/sshure/internal/report"
	"github.com/sshure/sshure/sshconfig"
	"github.com/sshure/sshure/tunnel"
)

func tunnelCommand(a *app) *cobra.Command {
	t := tunneler{app: a}
	cmd := &cobra.Command{
		Use:   "tunnel HOST [-L|-R|-D SPEC]... [--docker] [-- LOCAL CMD]",
		Short: "Forward ports and sockets through a host",
		Long: `Forward TCP ports and unix sockets, spelled as in ssh, until Ctrl-C or until
the local command ends. Without -L, -R, -D or --docker, open the forwards that
ssh_config gives the host.

The tunnel logs in again after a cut. It listens on loopback unless SPEC names
another address, and its sockets are yours alone.`,
		Example: `  sshure tunnel db -L 5432:localhost:5432 -- psql -h localhost app
  sshure tunnel node1 --docker -- docker ps
  sshure tunnel bastion -D 1080`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			names, argv := splitAtDash(cmd, args)
			if cmd.ArgsLenAtDash() >= 0 {
				if t.command, err = a.localCommand(argv); err != nil {
					return err
				}
			}
			hosts, err := a.selectHosts(cmd.Context(), names)
			if err != nil {
				return err
			}
			if len(hosts) != 1 {
				return badUsage("a tunnel goes through one host, not %d", len(hosts))
			}
			return t.run(cmd.Context(), hosts[0])
		},
	}
	forward := func(kind sshconfig.Keyword) func(string) error {
		return func(spec string) error {
			f, err := sshconfig.ParseForward(kind, spec)
			t.forwards = append(t.forwards, f)
			return err
		}
	}
	cmd.Flags().FuncP("local", "L", "listen here and connect from the host, by `SPEC`", forward(sshconfig.LocalForward))
	cmd.Flags().FuncP("remote", "R", "listen on the host and connect from here, by `SPEC`", forward(sshconfig.RemoteForward))
	cmd.Flags().FuncP("dynamic", "D", "listen here as a SOCKS proxy, by `SPEC`", forward(sshconfig.DynamicForward))
	cmd.Flags().BoolVar(&t.docker, "docker", false, "forward Docker's socket, and set DOCKER_HOST")
	cmd.Flags().StringVar(&t.dockerSocket, "docker-socket", "", "like --docker, for the socket at `PATH` on the host")
	return cmd
}

type tunneler struct {
	*app
	forwards     []sshconfig.Forward
	docker       bool
	dockerSocket string
	command      *exec.Cmd
}

// opened describes a tunnel that is ready.
type opened struct {
	Forwards   []openForward `json:"forwards"`
	DockerHost string        `json:"docker_host,omitempty"`
}

type openForward struct {
	Kind   string `json:"kind"`
	Listen string `json:"listen"`
	Target string `json:"target,omitempty"`
}

func (t *tunneler) run(ctx context.Context, host sshure.Host) error {
	var ready opened
	if t.docker || t.dockerSocket != "" {
		dir, err := os.MkdirTemp("", "sshure-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		ready.DockerHost = t.forwardDocker(host, filepath.Join(dir, "docker.sock"))
	}
	if len(t.forwards) == 0 {
		target, err := t.client.Resolve(ctx, host)
		if err != nil {
			return badInput(err)
		}
		if t.forwards = target.Settings.Forwards(); len(t.forwards) == 0 {
			return badUsage("nothing to forward: give -L, -R, -D or --docker")
		}
	}
	if t.sudo {
		t.screen.Stderr.Linef("sshure: --sudo has no effect on a tunnel: sshd forwards as the user who logs in")
	}

	var open *tunnel.Tunnel
	view := report.View[opened]{Text: opened.String, Aside: t.command != nil}
	err := each(ctx, t.app, []sshure.Host{host}, view, func(ctx context.Context, conn *sshure.Conn) (_ opened, err error) {
		if open, err = t.open(ctx, conn); err != nil {
			return opened{}, err
		}
		for _, f := range open.Forwards() {
			ready.Forwards = append(ready.Forwards, describeForward(f))
		}
		return ready, nil
	})
	if open == nil {
		return err
	}
	err = t.hold(ctx, open, ready)
	return cmp.Or(open.Close(), err)
}

// forwardDocker adds a forward from path to the host's daemon, and returns its URL.
func (t *tunneler) forwardDocker(host sshure.Host, path string) string {
	if t.inventory != nil {
		node, _ := t.inventory.RKE(host.Name)
		t.dockerSocket = cmp.Or(t.dockerSocket, node.DockerSocket)
	}
	t.dockerSocket = cmp.Or(t.dockerSocket, "/var/run/docker.sock")
	t.forwards = append(t.forwards, sshconfig.Forward{
		Kind: sshconfig.LocalForward, Listen: sshconfig.Endpoint{Path: path}, Target: sshconfig.Endpoint{Path: t.dockerSocket},
	})
	return "unix://" + filepath.ToSlash(path)
}

func (t *tunneler) open(ctx context.Context, conn *sshure.Conn) (*tunnel.Tunnel, error) {
	// Docker's client would only say that its connection was reset. Other
	// destinations are not probed, since some serve just one connection.
	if t.dockerSocket != "" {
		probe, err := conn.DialContext(ctx, "unix", t.dockerSocket)
		if err != nil {
			return nil, err
		}
		probe.Close()
	}
	name, log := conn.Host().Name, t.screen.Stderr
	return tunnel.Open(ctx, t.client, conn.Host(), tunnel.Hooks{
		Failed:   func(err error) { log.Linef("sshure: %s: %v", name, err) },
		Lost:     func(err error) { log.Linef("sshure: %s: reconnecting: %v", name, err) },
		Restored: func() { log.Linef("sshure: %s: reconnected", name) },
	}, t.forwards...)
}

// hold waits for the local command, or else for Ctrl-C, while the tunnel lasts.
func (t *tunneler) hold(ctx context.Context, open *tunnel.Tunnel, ready opened) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		<-open.Done()
		cancel()
	}()
	if t.command == nil {
		<-ctx.Done()
		return nil
	}
	if !t.json && !slices.Equal(t.forwards, open.Forwards()) {
		t.screen.Stderr.Linef("%s", ready) // The host has picked a port.
	}
	var env []string
	if ready.DockerHost != "" {
		// A context could send the command to another daemon, and the socket has no TLS.
		env = []string{"DOCKER_HOST=" + ready.DockerHost, "DOCKER_CONTEXT=", "DOCKER_TLS=", "DOCKER_TLS_VERIFY=", "DOCKER_CERT_PATH="}
	}
	return t.runLocal(ctx, t.command, env...)
}

func describeForward(f sshconfig.Forward) openForward {
	d := openForward{Kind: strings.ToLower(strings.TrimSuffix(string(f.Kind), "Forward")), Listen: tunnel.Address(f.Listen)}
	if f.Target != (sshconfig.Endpoint{}) {
		d.Target = tunnel.Address(f.Target)
	}
	return d
}

func (o opened) String() string {
	lines := []string{"forwarding"}
	for _, f := range o.Forwards {
		from, to := " here to ", " from the host"
		if f.Kind == "remote" {
			from, to = " on the host to ", " from here"
		}
		lines = append(lines, f.Listen+from+cmp.Or(f.Target, "anywhere, by SOCKS,")+to)
	}
	if o.DockerHost != "" {
		lines = append(lines, "export DOCKER_HOST="+o.DockerHost)
	}
	return strings.Join(lines, "\n")
}
