package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/cmd/sshure/internal/report"
	"github.com/sshure/sshure/nixos"
)

// importedMachine is what came in from NixOps for one host.
type importedMachine struct {
	Address string `json:"address"`
	Port    int    `json:"port"`
	User    string `json:"user"`
	HasKey  bool   `json:"has_key"`

	warnings []string
}

func nixosImportCommand(a *app) *cobra.Command {
	return takesDryRun(&cobra.Command{
		Use:   "import FILE",
		Short: "Bring in the machines and keys of a NixOps state",
		Long: `Read the output of "nixops export", or NixOps' SQLite state, and record each
machine's name, address, port, user and key. No host is reached, and FILE is not
changed. The key is offered from then on, even where NixOps no longer tries it.`,
		Example: `  sshure nixos import ~/.nixops/deployments.nixops
  sshure run web --accept-new -- hostname`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return badUsage("give one FILE")
			}
			machines, err := nixos.ReadNixOps(cmd.Context(), args[0])
			if err != nil {
				return badInput(err)
			}
			var hosts []sshure.Host
			named := map[string]nixos.Machine{}
			for _, m := range machines {
				hosts, named[m.Host.Name] = append(hosts, m.Host), m
			}
			if err := a.checkHosts(cmd.Context(), hosts); err != nil {
				return err
			}
			view := report.View[importedMachine]{
				Warnings: func(m importedMachine) []string { return m.warnings },
				Text: func(m importedMachine) string {
					key := "no key"
					if m.HasKey {
						key = "with its key"
					}
					text := fmt.Sprintf("%s@%s, port %d, %s", m.User, m.Address, m.Port, key)
					if a.dryRun {
						return "would import " + text
					}
					return text
				},
			}
			return eachHost(cmd.Context(), a, hosts, view, func(ctx context.Context, host sshure.Host) (importedMachine, error) {
				m := named[host.Name]
				imported := importedMachine{cmp.Or(host.Address, host.Name), cmp.Or(host.Port, 22), host.User, m.Key != nil, m.Warnings}
				if a.dryRun {
					return imported, nil
				}
				return imported, nixos.Import(ctx, a.client, m)
			})
		},
	})
}
