package main

import (
	"github.com/spf13/cobra"

	"github.com/sshure/sshure/access"
)

func rotateCommand(a *app) *cobra.Command {
	k := keyChange{app: a}
	cmd := &cobra.Command{
		Use:   "rotate HOST...",
		Short: "Replace the managed key",
		Long: `Install a new managed key and prove it, then remove the old one and see it
refused. The new line keeps the old one's options. If the run is cut short,
access is kept, and running it again finishes the work.`,
		Example: `  sshure rotate web1
  sshure rotate --inventory hosts.yml all --batch 10`,
		RunE: func(cmd *cobra.Command, args []string) error { return k.run(cmd.Context(), args, access.Rotate) },
	}
	k.rescueFlag(cmd)
	k.expiryFlag(cmd)
	return takesDryRun(cmd)
}
