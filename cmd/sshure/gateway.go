package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/cmd/sshure/internal/report"
	"github.com/sshure/sshure/gateway"
)

func gatewayCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "gateway HOST... -- LOCAL CMD",
		Short: "Lend our logins to a tool with a poor SSH client",
		Long: `Runs a local command beside an SSH server on loopback that leads to the listed
hosts, and to no others, over sshure's logins. The command's environment has:

  SSHURE_GATEWAY_HOST, _PORT    where the gateway listens
  SSHURE_GATEWAY_KEY            the only key that it takes, made for this run
  SSHURE_GATEWAY_KNOWN_HOSTS    a known_hosts file for it
  SSHURE_GATEWAY_HOSTS          JSON: {"HOST": {"host": ..., "port": ...}}

The tool logs in with a HOST as its user name, or at that HOST's own port, or
uses the gateway as its bastion. The gateway ends with the command, and sshure
exits with the command's status.`,
		Example: `  sshure gateway pve1 pve2 -- tofu apply
  sshure gateway web1 -- sh -c 'ssh -i "$SSHURE_GATEWAY_KEY" -p "$SSHURE_GATEWAY_PORT" \
    -o UserKnownHostsFile="$SSHURE_GATEWAY_KNOWN_HOSTS" "web1@$SSHURE_GATEWAY_HOST" uptime'`,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			if a.sudo {
				return badUsage("gateway has no --sudo: the tool's commands reach the host as it sends them")
			}
			names, argv := splitAtDash(cmd, args)
			local, err := a.localCommand(argv)
			if err != nil {
				return err
			}
			hosts, err := a.hosts(ctx, names)
			if err != nil {
				return err
			}
			g, err := a.startGateway(ctx, hosts)
			if err != nil {
				return err
			}
			defer g.Close()
			return a.runLocal(ctx, local, g.Env()...)
		},
	}
}

// startGateway starts a gateway that shows each failed login as any verb would.
func (a *app) startGateway(ctx context.Context, hosts []sshure.Host) (*gateway.Gateway, error) {
	g, err := gateway.Start(ctx, a.client, hosts, gateway.Options{Failed: func(host sshure.Host, err error) {
		_ = showOne(a, report.View[struct{}]{Aside: true}, sshure.Result[struct{}]{Host: host, Err: err})
	}})
	if err != nil {
		return nil, badInput(err)
	}
	return g, nil
}
