package provider

import (
	"context"
	"crypto/rand"
	"io"
	"strconv"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
)

// A lender is an ephemeral resource that keeps something open between Terraform's
// calls to open and to close it.
type lender struct{ *fleet }

const lentKey = "lent"

func (l lender) lend(ctx context.Context, what io.Closer, resp *ephemeral.OpenResponse) {
	id := l.loans.add(what)
	resp.Diagnostics.Append(resp.Private.SetKey(ctx, lentKey, []byte(id))...)
}

func (l lender) Close(ctx context.Context, req ephemeral.CloseRequest, resp *ephemeral.CloseResponse) {
	id, diags := req.Private.GetKey(ctx, lentKey)
	resp.Diagnostics.Append(diags...)
	if err := l.loans.close(string(id)); err != nil {
		resp.Diagnostics.AddWarning("It had ended before it was closed", err.Error())
	}
}

// loans are what is open, by an id that is valid JSON, as private data must be.
type loans struct {
	mu   sync.Mutex
	open map[string]io.Closer
}

func (l *loans) add(what io.Closer) (id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open == nil {
		l.open = map[string]io.Closer{}
	}
	id = strconv.Quote(rand.Text())
	l.open[id] = what
	return id
}

func (l *loans) close(id string) error {
	l.mu.Lock()
	what, ok := l.open[id]
	delete(l.open, id)
	l.mu.Unlock()
	if !ok {
		return nil
	}
	return what.Close()
}

func (l *loans) closeAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, what := range l.open {
		_ = what.Close()
	}
	clear(l.open)
}
