package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/cmd/sshure/internal/report"
	"github.com/sshure/sshure/keyring"
	"github.com/sshure/sshure/keyring/vault"
)

func stateCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "state",
		Short:   "Copy the managed keys out or in, or archive a host's",
		Example: "  sshure state export /media/safe/sshure",
	}
	cmd.AddCommand(&cobra.Command{
		Use:   "export DIR",
		Short: "Copy the state to a folder",
		Long: `Copy the state, private keys included, to a folder that serves as a backup, as a
--state, and for plain ssh: Include DIR/ssh_config. Keys that DIR has stay.`,
		Example:           "  sshure state export /media/safe/sshure",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeFolders,
		RunE: func(cmd *cobra.Command, args []string) error {
			return copyState(cmd.Context(), a, args[0], true)
		},
	}, &cobra.Command{
		Use:   "import DIR",
		Short: "Copy a folder's keys into the state",
		Long: `Merge an exported folder into the state. No key of either is lost. Where both
know a host, the one with the newest key says which is current.`,
		Example:           "  sshure state import ~/.ssh/sshure --state vault://secret/sshure",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeFolders,
		RunE: func(cmd *cobra.Command, args []string) error {
			return copyState(cmd.Context(), a, args[0], false)
		},
	}, takesDryRun(&cobra.Command{
		Use:   "forget HOST...",
		Short: "Archive a host's record",
		Long: `Archive the keys of each host, and drop its saved routes and unfinished work. The
host is not contacted. sshure still offers the keys, last; plain ssh does not.`,
		Example: "  sshure state forget old-db",
		RunE: func(cmd *cobra.Command, args []string) error {
			hosts, err := a.selectHosts(cmd.Context(), args)
			if err != nil {
				return err
			}
			view := report.View[forgotten]{Text: func(f forgotten) string {
				if f.DryRun {
					return fmt.Sprintf("keys that would be archived: %d", f.Archived)
				}
				return fmt.Sprintf("keys archived: %d", f.Archived)
			}}
			return eachHost(cmd.Context(), a, hosts, view, a.forget)
		},
	}))
	return cmd
}

func completeFolders(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveFilterDirs
}

func copyState(ctx context.Context, a *app, dir string, export bool) error {
	if dir == "" {
		return badUsage("DIR is empty")
	}
	folder, err := vault.Open(dir)
	if err != nil {
		return badInput(err)
	}
	from, to := folder, a.client.Keyring
	if export {
		from, to = to, from
	}
	records, err := to.Import(ctx, from)
	if err != nil {
		return err
	}
	if len(records) == 0 {
		return badInput(fmt.Errorf("%s holds no managed keys", from))
	}
	type copied struct {
		Keys int `json:"keys"`
	}
	results := make([]sshure.Result[copied], len(records))
	for i, r := range records {
		results[i] = sshure.Result[copied]{Host: sshure.Host{Name: r.Ref().Name}, Index: i, Value: copied{len(r.Keys)}}
	}
	view := report.View[copied]{Text: func(c copied) string { return fmt.Sprintf("keys copied to %s: %d", to, c.Keys) }}
	return show(a, len(results), view, slices.Values(results))
}

type forgotten struct {
	DryRun   bool `json:"dry_run,omitempty"`
	Archived int  `json:"archived"`
}

func (a *app) forget(ctx context.Context, host sshure.Host) (forgotten, error) {
	target, err := a.client.Resolve(ctx, host)
	if err != nil {
		return forgotten{}, err
	}
	record, err := a.client.Keyring.Get(ctx, target.Ref)
	if err == nil && record.Updated.IsZero() { // its entry in ssh_config may be gone already
		record, err = a.client.Keyring.Named(ctx, host.Name)
	}
	if err != nil {
		return forgotten{}, err
	}
	if record == nil {
		return forgotten{}, errors.New("the state has no record of it; sshure keys lists those it has")
	}
	result := forgotten{a.dryRun, len(record.Live())}
	if !a.dryRun {
		_, err = a.client.Keyring.Update(ctx, record.Ref(), (*keyring.Record).Forget)
	}
	return result, err
}
