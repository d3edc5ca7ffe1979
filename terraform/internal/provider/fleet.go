package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/access"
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

	hosts    sync.Map // of *hostState, by name
	turns    sync.Map // of *sync.RWMutex, by server
	readable sync.Map // of func() error, by host and sudo
	lent     sync.Map // of io.Closer, by id
}

// A hostState lets one resource log in for all on its host.
type hostState struct {
	sync.Mutex
	// failure stands for the rest of the run: asking again for each resource would
	// get this address banned.
	failure error
	waited  bool
}

func (f *fleet) close() {
	f.lent.Range(func(id, _ any) bool {
		_ = f.takeBack(id.(string))
		return true
	})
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

func (f *fleet) host(name types.String) (sshure.Host, error) {
	hosts, err := f.selectHosts(name.ValueString())
	if err != nil {
		return sshure.Host{}, err
	}
	if len(hosts) != 1 {
		return sshure.Host{}, fmt.Errorf("%s stands for %d hosts, and must stand for one; use for_each", name, len(hosts))
	}
	return hosts[0], nil
}

// connect returns the host's one connection, which stays open until the provider
// ends. It waits for the host for as long as patience says.
func (f *fleet) connect(ctx context.Context, name types.String, patience time.Duration) (*sshure.Conn, error) {
	host, err := f.host(name)
	if err != nil {
		return nil, err
	}
	return f.connectHost(ctx, host, patience)
}

func (f *fleet) connectHost(ctx context.Context, host sshure.Host, patience time.Duration) (*sshure.Conn, error) {
	entry, _ := f.hosts.LoadOrStore(host.Name, new(hostState))
	state := entry.(*hostState)
	state.Lock()
	defer state.Unlock()
	if patience > 0 && !state.waited {
		waiting, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		var first *sshure.Conn
		if first, state.failure = access.Wait(waiting, f.client, host); state.failure == nil {
			_ = first.Close()
		}
		state.waited = true
	}
	if state.failure != nil {
		return nil, state.failure
	}
	var conn *sshure.Conn
	conn, state.failure = f.client.ConnectHost(ctx, host)
	return conn, state.failure
}

// planLogin fails the plan unless a known host lets us in. It returns nil then, and
// for a host that is left to the apply.
func (f *fleet) planLogin(ctx context.Context, name types.String, who arrival, creating bool, diags *diag.Diagnostics) *sshure.Conn {
	if f.client == nil || name.IsUnknown() {
		if !creating {
			return nil
		}
		if err := who.announce(); err != nil {
			diags.AddWarning("The apply will not wait for this host", err.Error())
		}
		return nil
	}
	if creating && f.arrivals.expect(who) {
		return nil
	}
	conn, err := f.connect(ctx, name, 0)
	if !report(diags, name.ValueString(), err) {
		warn(diags, name.ValueString(), conn.Info().Warnings)
	}
	return conn
}

// resolve returns the account and server that name stands for.
func (f *fleet) resolve(ctx context.Context, name types.String) (keyring.Ref, error) {
	host, err := f.host(name)
	if err != nil {
		return keyring.Ref{}, err
	}
	target, err := f.client.Resolve(ctx, host)
	if err != nil {
		return keyring.Ref{}, err
	}
	return target.Ref, nil
}

// change runs work on a host during the apply. Guarded work has the server to
// itself: it would turn a second guard or a key change away, and its rollback
// would undo what another resource has just reported as done.
func (f *fleet) change(ctx context.Context, name types.String, who arrival, guarded bool, work func(*sshure.Conn) error) error {
	server, err := f.resolve(ctx, name)
	if err != nil {
		return err
	}
	server.Name, server.User = "", ""
	entry, _ := f.turns.LoadOrStore(server, new(sync.RWMutex))
	turn := entry.(*sync.RWMutex).RLocker()
	if guarded {
		turn = entry.(*sync.RWMutex)
	}
	turn.Lock()
	defer turn.Unlock()
	conn, err := f.applyLogin(ctx, name, who)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	return work(conn)
}

// applyLogin waits for a host that the plan did not know.
func (f *fleet) applyLogin(ctx context.Context, name types.String, who arrival) (*sshure.Conn, error) {
	if !f.arrivals.expect(who) {
		return f.connect(ctx, name, 0)
	}
	conn, err := f.connect(ctx, name, f.patience)
	who.forget()
	return conn, err
}

// report adds err as a diagnostic that leads with its cause, and says whether
// there was one.
func report(diags *diag.Diagnostics, host string, err error) bool {
	if err == nil {
		return false
	}
	summary := strings.ReplaceAll(string(sshure.StatusOf(err)), "_", " ")
	if cause, ok := errors.AsType[sshure.Cause](err); ok {
		summary = string(cause)
	}
	diags.AddError(host+": "+summary, err.Error())
	return true
}

func warn(diags *diag.Diagnostics, host string, warnings []string) {
	for _, warning := range warnings {
		diags.AddWarning(host+": this works now, and soon won't", warning)
	}
}
