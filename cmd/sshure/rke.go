package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sshure/sshure/cmd/sshure/internal/report"
	"github.com/sshure/sshure/rke"
)

func rkeCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rke",
		Short:   "Save an RKE cluster's etcd snapshot, or lend rke our logins",
		Long:    "The nodes come from --inventory, by default the cluster.yml that rke would read. No NODE means all.",
		Example: "  sshure rke snapshot --inventory cluster.yml --name before-upgrade",
	}
	cmd.AddCommand(rkeSnapshotCommand(a), rkeWrapCommand(a))
	return cmd
}

// rkeCluster returns the nodes that args name. config is the file that rke would
// read, if it is told one.
func (a *app) rkeCluster(ctx context.Context, args []string, config string) (*rke.Cluster, error) {
	if len(a.inventories) == 0 {
		a.inventories = []string{cmp.Or(config, "cluster.yml")}
	}
	hosts, err := a.selectHosts(ctx, a.orAll(args))
	if err != nil {
		return nil, err
	}
	cluster, err := rke.Open(a.client, a.inventory, hosts)
	if err != nil {
		return nil, badInput(err)
	}
	return cluster, nil
}

func rkeSnapshotCommand(a *app) *cobra.Command {
	var snapshot rke.Snapshot
	cmd := &cobra.Command{
		Use:   "snapshot [NODE...]",
		Short: "Do what rke etcd snapshot-save does",
		Long: `Saves a snapshot on each etcd node, through its Docker socket, in the form that
rke etcd snapshot-restore takes. Unless every one is ready, none is changed.`,
		Example: "  sshure rke snapshot --inventory cluster.yml --name before-upgrade --download backups",
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			cluster, err := a.rkeCluster(ctx, args, rke.ConfigOf(nil))
			if err != nil {
				return err
			}
			if !cmd.Flags().Changed("name") {
				snapshot.Name = "rke_etcd_snapshot_" + time.Now().UTC().Format("2006-01-02T15-04-05Z")
			}
			snapshot.DryRun = a.dryRun
			results, err := cluster.Snapshot(ctx, snapshot)
			if err != nil {
				return badInput(err)
			}
			hosts := cluster.Hosts("etcd")
			if err := a.askHostKeys(ctx, hosts); err != nil {
				return err
			}
			return show(a, len(hosts), report.View[rke.Saved]{
				Text: func(s rke.Saved) string {
					switch {
					case a.dryRun:
						return fmt.Sprintf("would save %s with %s", s.Path, s.Image)
					case s.Download != "":
						return fmt.Sprintf("saved %s (%d bytes)\nverified copy: %s", s.Path, s.Size, s.Download)
					}
					return fmt.Sprintf("saved %s (%d bytes)", s.Path, s.Size)
				},
				Warnings: func(s rke.Saved) []string {
					if s.HasState {
						return nil
					}
					return []string{"the snapshot lacks RKE's state: there is no .rkestate file beside " + cluster.Path()}
				},
			}, results)
		},
	}
	cmd.Flags().StringVar(&snapshot.Name, "name", "", "the snapshot's `NAME` (default: one with the time)")
	cmd.Flags().StringVar(&snapshot.Download, "download", "", "also bring a verified copy to `DIR`")
	cmd.Flags().BoolVar(&snapshot.AllowUnreachable, "allow-unreachable", false, "save on the nodes that are ready; the exit status is still 1")
	cmd.Flags().StringVar(&snapshot.Image, "image", "", "the rke-tools `IMAGE` (default: the cluster's)")
	return takesDryRun(cmd)
}

func rkeWrapCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "wrap -- rke ARG...",
		Short: "Run the unmodified rke through our logins",
		Long: `Runs rke on a temporary copy of its config, with the gateway as its bastion. The
state file and kubeconfig end up where they would have, even if rke fails.`,
		Example: "  sshure rke wrap -- rke up --config cluster.yml",
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			names, argv := splitAtDash(cmd, args)
			local, err := a.localCommand(argv)
			if err != nil {
				return err
			}
			// RKE takes a node that it cannot reach for dead, and goes on without it.
			if slices.ContainsFunc(names, func(name string) bool { return name != "all" }) {
				return badUsage("rke works on the whole cluster, so wrap takes no NODE")
			}
			config := rke.ConfigOf(argv[1:])
			cluster, err := a.rkeCluster(ctx, nil, config)
			if err != nil {
				return err
			}
			if config != "" && !sameFile(config, cluster.Path()) {
				return badInput(fmt.Errorf("rke is told to read %s, but the inventory is %s", config, cluster.Path()))
			}
			hosts := cluster.Hosts("")
			if err := a.askHostKeys(ctx, hosts); err != nil {
				return err
			}
			g, err := a.startGateway(ctx, hosts)
			if err != nil {
				return err
			}
			defer g.Close()
			wrapped, err := cluster.Wrap(g, argv[1:])
			if err != nil {
				return badInput(err)
			}
			local.Args = append(local.Args[:1], wrapped.Args...)
			err = a.runLocal(ctx, local, wrapped.Env...)
			return cmp.Or(wrapped.Close(), err)
		},
	}
}

func sameFile(a, b string) bool {
	x, errX := os.Stat(a)
	y, errY := os.Stat(b)
	return errX == nil && errY == nil && os.SameFile(x, y)
}
