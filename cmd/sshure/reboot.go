package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/access"
	"github.com/sshure/sshure/cmd/sshure/internal/report"
)

func rebootCommand(a *app) *cobra.Command {
	return takesDryRun(&cobra.Command{
		Use:   "reboot HOST...",
		Short: "Reboot hosts, and wait until a login works on the new boot",
		Long: `Reboot each host, and wait until a login works and finds a new boot id: for ten
minutes, or as long as --timeout says. A bastion goes after the hosts behind it.
A host with an open guard is left alone.`,
		Example: `  sshure reboot --inventory hosts.yml web --sudo --batch 2`,
		RunE: func(cmd *cobra.Command, args []string) error {
			hosts, err := a.hosts(cmd.Context(), args)
			if err != nil {
				return err
			}
			a.client.Pace.Timeout = cmp.Or(a.timeout, defaultWait)
			view := report.View[waited]{Text: func(w waited) string {
				if w.DryRun {
					return "would reboot"
				}
				return fmt.Sprintf("back after %.1f s", w.Seconds)
			}}
			return eachChange(cmd.Context(), a, hosts, view, func(ctx context.Context, conn *sshure.Conn) (waited, error) {
				start := time.Now()
				if err := access.Reboot(ctx, conn, access.RebootOptions{Sudo: a.sudo, DryRun: a.dryRun}); err != nil {
					return waited{}, err
				}
				w := waitedSince(start)
				w.DryRun = a.dryRun
				return w, nil
			})
		},
	})
}
