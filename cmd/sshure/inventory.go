package main

import (
	"context"
	"slices"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/inventory"
	"github.com/sshure/sshure/proxmox"
)

const (
	// proxmoxInventory stands, among the files, for a Proxmox cluster's nodes.
	proxmoxInventory = "proxmox:"
	proxmoxGroup     = "proxmox"
)

// findHosts returns the hosts that args name: themselves, or with --inventory
// those that they match there.
func (a *app) findHosts(ctx context.Context, args []string) ([]sshure.Host, error) {
	if len(a.inventories) == 0 {
		return inventory.Expand(args)
	}
	if err := a.loadInventory(ctx); err != nil {
		return nil, err
	}
	hosts, err := a.inventory.Select(args...)
	if err != nil || a.proxmox == nil {
		return hosts, err
	}
	hosts, warnings, err := a.proxmox.Locate(ctx, hosts)
	a.warn(warnings)
	return hosts, err
}

// loadInventory sets a.inventory, and a.proxmox if that is among the sources.
func (a *app) loadInventory(ctx context.Context) error {
	if a.inventory != nil {
		return nil
	}
	files := a.inventoryFiles()
	inv, err := inventory.Load(files...)
	if err != nil {
		return err
	}
	a.warn(inv.Warnings())
	if len(files) < len(a.inventories) {
		config, err := proxmox.FromEnv()
		if err != nil {
			return err
		}
		config.Known, _ = inv.Select() // A fault matters only in a host that is selected later.
		if a.proxmox, err = proxmox.Open(ctx, a.client, config); err != nil {
			return err
		}
		inv.Add(proxmoxGroup, a.proxmox.Hosts()...)
	}
	a.inventory = inv
	return nil
}

func (a *app) inventoryFiles() []string {
	return slices.DeleteFunc(slices.Clone(a.inventories), func(source string) bool { return source == proxmoxInventory })
}

func (a *app) warn(warnings []string) {
	for _, warning := range warnings {
		a.screen.Stderr.Linef("sshure: warning: %s", warning)
	}
}
