package provider

import (
	"context"
	"crypto/rand"
	"io"
	"strconv"

	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
)

// A lender is an ephemeral resource that keeps something open between Terraform's
// calls to open and to close it.
type lender struct{ *fleet }

const lentKey = "lent"

func (l lender) lend(ctx context.Context, what io.Closer, resp *ephemeral.OpenResponse) {
	id := strconv.Quote(rand.Text())
	l.lent.Store(id, what)
	resp.Diagnostics.Append(resp.Private.SetKey(ctx, lentKey, []byte(id))...)
}

func (l lender) Close(ctx context.Context, req ephemeral.CloseRequest, resp *ephemeral.CloseResponse) {
	id, diags := req.Private.GetKey(ctx, lentKey)
	resp.Diagnostics.Append(diags...)
	if err := l.takeBack(string(id)); err != nil {
		resp.Diagnostics.AddWarning("It had ended before it was closed", err.Error())
	}
}

func (f *fleet) takeBack(id string) error {
	if what, ok := f.lent.LoadAndDelete(id); ok {
		return what.(io.Closer).Close()
	}
	return nil
}
