package provider

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/inventory"
	"github.com/sshure/sshure/keyring"
)

var errUnconfigured = errors.New("the provider's settings are not known until apply; create what they depend on first, with -target")

// A fleet holds what all resources of one provider block share.
type fleet struct {
	// client is nil while the provider's settings are unknown.
	client    *sshure.Client
	inventory *inventory.Inventory
	patience  time.Duration
	arrivals  arrivals

	members table[string, *member]
	turns   table[keyring.Ref, *sync.RWMutex] // by server
	probes  table[probe, func() error]
	loans   loans
}

func (f *fleet) close() {
	f.loans.closeAll()
	if f.client != nil {
		_ = f.client.Close()
	}
}

func (f *fleet) selectHosts(patterns ...string) ([]sshure.Host, error) {
	switch {
	case f.client == nil:
		return nil, errUnconfigured
	case len(patterns) == 0:
		return nil, nil
	case f.inventory != nil:
		return f.inventory.Select(patterns...)
	}
	return inventory.Expand(patterns)
}

func (f *fleet) memberFor(host sshure.Host) *member {
	return f.members.get(host.Name, func() *member { return &member{client: f.client, host: host} })
}

// member returns the one host that name stands for.
func (f *fleet) member(name types.String) (*member, error) {
	hosts, err := f.selectHosts(name.ValueString())
	if err != nil {
		return nil, err
	}
	if len(hosts) != 1 {
		return nil, fmt.Errorf("%s stands for %d hosts, and must stand for one; use for_each", name, len(hosts))
	}
	return f.memberFor(hosts[0]), nil
}

func (f *fleet) connect(ctx context.Context, name types.String, patience time.Duration) (*sshure.Conn, error) {
	m, err := f.member(name)
	if err != nil {
		return nil, err
	}
	return m.connect(ctx, patience)
}
