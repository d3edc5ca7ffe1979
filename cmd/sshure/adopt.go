package main

import (
	"github.com/spf13/cobra"

	"github.com/sshure/sshure/access"
)

func adoptCommand(a *app) *cobra.Command {
	k := keyChange{app: a}
	cmd := &cobra.Command{
		Use:   "adopt HOST...",
		Short: "Install and prove a managed key",
		Long: `Give each host a key of its own, kept in the state, and prove it with a new login.
A host that has one keeps it. With --retire, the key that let the first adopt in
is then removed, and seen to be refused.

For plain ssh to use the keys, put this line at the top of ~/.ssh/config:
  Include ~/.ssh/sshure/ssh_config`,
		Example: `  sshure adopt root@192.0.2.10 -i provisioning.pem
  sshure adopt 'web[01-20]' --retire --rescue-key safe.pub`,
		RunE: func(cmd *cobra.Command, args []string) error { return k.run(cmd.Context(), args, access.Adopt) },
	}
	cmd.Flags().BoolVar(&k.options.Retire, "retire", false, "then remove the key that let the first adopt in")
	k.rescueFlag(cmd)
	k.expiryFlag(cmd)
	return takesDryRun(cmd)
}
