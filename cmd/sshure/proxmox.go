package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/cmd/sshure/internal/report"
	"github.com/sshure/sshure/proxmox"
)

func proxmoxCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "proxmox",
		Short: "Check a Proxmox VE cluster, upload snippets, import disks",
		Long: `The nodes come from the API that the PROXMOX_VE_* variables name. An --inventory
can give each its own address, key or password. No NODE means all.`,
		Example: "  sshure proxmox check --inventory passwords.yml",
	}
	cmd.AddCommand(proxmoxCheckCommand(a), proxmoxSnippetCommand(a), proxmoxImportCommand(a))
	return cmd
}

// cluster returns the Proxmox cluster, whether or not --inventory names it.
func (a *app) cluster(ctx context.Context) (*proxmox.Cluster, error) {
	if !slices.Contains(a.inventories, proxmoxInventory) {
		a.inventories = append(a.inventories, proxmoxInventory)
	}
	if err := a.loadInventory(ctx); err != nil {
		return nil, badInput(err)
	}
	return a.proxmox, nil
}

// showAPIFailure shows err as the endpoint's result, if it is the API's fault:
// without the API no node is known.
func (a *app) showAPIFailure(err error) bool {
	api, ok := errors.AsType[*proxmox.APIError](err)
	if ok {
		_ = showOne(a, report.View[struct{}]{}, sshure.Result[struct{}]{Host: sshure.Host{Name: api.Host}, Err: err})
	}
	return ok
}

// nodes is [app.hosts] for those of the hosts that are nodes.
func (a *app) nodes(ctx context.Context, args []string) ([]sshure.Host, error) {
	return a.hosts(ctx, append(slices.Clone(args), "&group:"+proxmoxGroup))
}

func proxmoxCheckCommand(a *app) *cobra.Command {
	var ids []string
	cmd := &cobra.Command{
		Use:   "check [NODE...]",
		Short: "Test on every node all that an apply will need over SSH",
		Example: `  sshure proxmox check && tofu apply
  sshure proxmox check --storage cephfs pve2`,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			cluster, err := a.cluster(ctx)
			if err != nil {
				return err
			}
			storages, err := cluster.Storages(ctx, ids...)
			if err != nil {
				return badInput(err)
			}
			if len(storages) == 0 {
				a.screen.Stderr.Linef("sshure: warning: no storage that the API's user can see takes snippets")
			}
			nodes, err := a.nodes(ctx, args)
			if err != nil {
				return err
			}
			type checked struct {
				Passed []string `json:"passed"`
			}
			view := report.View[checked]{Text: func(c checked) string {
				if c.Passed == nil {
					return ""
				}
				return "works: " + strings.Join(c.Passed, ", ")
			}}
			return each(ctx, a, nodes, view, func(ctx context.Context, conn *sshure.Conn) (checked, error) {
				passed, err := cluster.Check(ctx, conn, storages)
				return checked{passed}, err
			})
		},
	}
	cmd.Flags().StringArrayVar(&ids, "storage", nil, "a storage `ID` that must take snippets (default: all that do)")
	return takesDryRun(cmd)
}

func proxmoxSnippetCommand(a *app) *cobra.Command {
	var id, name string
	cmd := &cobra.Command{
		Use:   "snippet [NODE...] -- FILE",
		Short: "Upload a file to a storage's snippets folder",
		Long:  "Uploads FILE, or stdin for -, and reads it back. Unless every node is ready, none is changed.",
		Example: `  sshure proxmox snippet -- user-data.yml
  sshure proxmox snippet pve1 --storage cephfs --name web.yml -- build/cloud-init.yml`,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			names, files := splitAtDash(cmd, args)
			if len(files) != 1 {
				return badUsage("want one FILE after --")
			}
			if files[0] == "-" && name == "" {
				return badUsage("a snippet from stdin needs --name")
			}
			content, err := readUpload(files[0], a.stdin)
			if err != nil {
				return badInput(err)
			}
			snippet := proxmox.Snippet{Name: cmp.Or(name, filepath.Base(files[0])), Content: content, DryRun: a.dryRun}
			// Some file systems call every file executable.
			if info, err := os.Stat(files[0]); err == nil && files[0] != "-" {
				snippet.Executable = info.Mode()&0o100 != 0 && bytes.HasPrefix(content, []byte("#!"))
			}
			cluster, err := a.cluster(ctx)
			if err != nil {
				return err
			}
			storages, err := cluster.Storages(ctx, id)
			if err != nil {
				return badInput(err)
			}
			snippet.Storage = storages[0]
			if len(names) == 0 {
				for _, node := range cluster.Hosts() {
					if !snippet.Storage.On(node.Name) {
						names = append(names, "!host:"+node.Name)
					}
				}
			}
			nodes, err := a.nodes(ctx, names)
			if err != nil {
				return err
			}
			results, err := cluster.Upload(ctx, nodes, snippet)
			if err != nil {
				return badInput(err)
			}
			return show(a, len(nodes), report.View[proxmox.Uploaded]{Text: func(up proxmox.Uploaded) string {
				switch {
				case a.dryRun:
					return "would write " + up.Path
				case up.Changed:
					return "wrote " + up.Volume
				}
				return up.Volume + " is up to date"
			}}, results)
		},
	}
	cmd.Flags().StringVar(&id, "storage", "local", "the storage's `ID`")
	cmd.Flags().StringVar(&name, "name", "", "the snippet's `NAME` (default: the file's)")
	return takesDryRun(cmd)
}

func proxmoxImportCommand(a *app) *cobra.Command {
	var disk proxmox.Disk
	cmd := &cobra.Command{
		Use:   "import-disk [NODE] --vm ID --storage ID -- SOURCE",
		Short: "Import a disk image into a VM and attach it",
		Long: `SOURCE is on the VM's node: an absolute path, or a volume such as local:iso/a.img.
Without NODE, the API says which node has the VM. A slot in use is never replaced.`,
		Example: "  sshure proxmox import-disk --vm 100 --storage local-lvm -- local:iso/debian-13.img",
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			names, sources := splitAtDash(cmd, args)
			if len(sources) != 1 || disk.VM == 0 || disk.Storage == "" {
				return badUsage("want --vm, --storage, and one SOURCE after --")
			}
			disk.Source, disk.DryRun = sources[0], a.dryRun
			if err := disk.Validate(); err != nil {
				return badInput(err)
			}
			cluster, err := a.cluster(ctx)
			if err != nil {
				return err
			}
			if len(names) == 0 {
				name, err := cluster.NodeOf(ctx, disk.VM)
				if err != nil {
					return badInput(err)
				}
				names = []string{"host:" + name}
			}
			nodes, err := a.nodes(ctx, names)
			if err != nil {
				return err
			}
			if len(nodes) > 1 {
				return badUsage("a VM is on one node: name that one, or none")
			}
			view := report.View[proxmox.Imported]{Text: func(d proxmox.Imported) string {
				if a.dryRun {
					return fmt.Sprintf("would import %s as %s of VM %d", disk.Source, d.Slot, d.VM)
				}
				return fmt.Sprintf("%s of VM %d is %s", d.Slot, d.VM, d.Volume)
			}}
			return each(ctx, a, nodes, view, func(ctx context.Context, conn *sshure.Conn) (proxmox.Imported, error) {
				return cluster.ImportDisk(ctx, conn, disk)
			})
		},
	}
	cmd.Flags().IntVar(&disk.VM, "vm", 0, "the VM's `ID`")
	cmd.Flags().StringVar(&disk.Storage, "storage", "", "the `ID` of the storage that gets the disk")
	cmd.Flags().StringVar(&disk.Slot, "slot", "scsi0", "the free `SLOT` to attach it to")
	cmd.Flags().StringVar(&disk.Format, "format", "", "raw, qcow2 or vmdk (default: the storage's)")
	return takesDryRun(cmd)
}
