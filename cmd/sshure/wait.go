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

// defaultWait is how long wait and reboot give a host without --timeout.
const defaultWait = 10 * time.Minute

// waited is how long a host took to let us in.
type waited struct {
	Seconds float64 `json:"seconds"`
	DryRun  bool    `json:"dry_run,omitempty"`

	warnings []string
}

func waitedSince(start time.Time) waited {
	return waited{Seconds: time.Since(start).Round(10 * time.Millisecond).Seconds()}
}

func waitCommand(a *app) *cobra.Command {
	return takesDryRun(&cobra.Command{
		Use:   "wait HOST...",
		Short: "Wait until a login works",
		Long: `Try each host until a login works and runs a command, for ten minutes or as
long as --timeout says. Refused logins are repeated slowly enough that sshd does
not shut this computer out.`,
		Example: `  sshure wait --accept-new --timeout 5m ubuntu@192.0.2.7 && ./provision`,
		RunE: func(cmd *cobra.Command, args []string) error {
			hosts, err := a.hosts(cmd.Context(), a.orAll(args))
			if err != nil {
				return err
			}
			a.client.Pace.Timeout = cmp.Or(a.timeout, defaultWait)
			view := report.View[waited]{
				Text:     func(w waited) string { return fmt.Sprintf("up after %.1f s", w.Seconds) },
				Warnings: func(w waited) []string { return w.warnings },
			}
			return eachHost(cmd.Context(), a, hosts, view, func(ctx context.Context, host sshure.Host) (waited, error) {
				start := time.Now()
				conn, err := access.Wait(ctx, a.client, host)
				if err != nil {
					return waited{}, err
				}
				defer conn.Close()
				w := waitedSince(start)
				w.warnings = conn.Info().Warnings
				return w, nil
			})
		},
	})
}
