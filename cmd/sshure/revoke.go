package main

import (
	"context"
	"iter"

	"github.com/spf13/cobra"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/access"
)

func revokeCommand(a *app) *cobra.Command {
	k := keyChange{app: a, revoking: true}
	var given []string
	cmd := &cobra.Command{
		Use:   "revoke HOST... --key FP|FILE",
		Short: "Remove keys, unless one is the last way in",
		Long: `Remove keys from the login's account, or with --sudo from every account, and ask
the server whether it now refuses them. If it does not, the host fails and the
result names what keeps the key alive. The last proven way in is never removed.`,
		Example: `  sshure revoke web1 --key SHA256:yWb1kEMlVH0sTnDO1X6xDeaGVLKzGjW0hXr1zRxQ9ko
  sshure revoke --inventory hosts.yml all --sudo --key leaver.pub`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(given) == 0 {
				return badUsage("no --key given")
			}
			var keys access.KeySet
			for _, key := range given {
				if err := keys.Add(key); err != nil {
					return badInput(err)
				}
			}
			return k.run(cmd.Context(), args, func(ctx context.Context, client *sshure.Client, hosts []sshure.Host, options access.Options) iter.Seq[sshure.Result[access.Report]] {
				return access.Revoke(ctx, client, hosts, keys, options)
			})
		},
	}
	cmd.Flags().StringArrayVar(&given, "key", nil, "a SHA256 fingerprint, or a `FILE` of public keys (repeatable)")
	k.expiryFlag(cmd)
	return takesDryRun(cmd)
}
