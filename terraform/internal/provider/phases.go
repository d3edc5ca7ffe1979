package provider

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/sshure/sshure"
)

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

// A probe is a question that one host answers once for all its resources.
type probe struct {
	host, kind string
	sudo       bool
}

// planProbe returns what try returned for the first resource that asked the same.
func (f *fleet) planProbe(question probe, try func() error) error {
	return f.probes.get(question, func() func() error { return sync.OnceValue(try) })()
}

// change runs work on a host during the apply. Guarded work has the server to
// itself: it would turn a second guard or a key change away, and its rollback
// would undo what another resource has just reported as done.
func (f *fleet) change(ctx context.Context, name types.String, who arrival, guarded bool, work func(*sshure.Conn) error) error {
	m, err := f.member(name)
	if err != nil {
		return err
	}
	server, err := m.resolve(ctx)
	if err != nil {
		return err
	}
	server.Name, server.User = "", ""
	turn := f.turns.get(server, func() *sync.RWMutex { return new(sync.RWMutex) })
	if guarded {
		turn.Lock()
		defer turn.Unlock()
	} else {
		turn.RLock()
		defer turn.RUnlock()
	}
	var patience time.Duration
	if f.arrivals.expect(who) {
		patience = f.patience
		defer who.forget()
	}
	conn, err := m.connect(ctx, patience)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	return work(conn)
}
