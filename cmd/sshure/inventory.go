package main

import (
	"context"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/inventory"
)

// findHosts returns the hosts that args name: themselves, or with --inventory
// those that they match there.
func (a *app) findHosts(_ context.Context, args []string) ([]sshure.Host, error) {
	if len(a.inventories) == 0 {
		return inventory.Expand(args)
	}
	inv, err := inventory.Load(a.inventories...)
	if err != nil {
		return nil, err
	}
	a.inventory = inv
	for _, warning := range inv.Warnings() {
		a.screen.Stderr.Linef("sshure: warning: %s", warning)
	}
	return inv.Select(args...)
}
