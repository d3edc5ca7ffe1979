package provider

import (
	"context"
	"fmt"
	"log"
	"math"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/sshure/sshure/sshconfig"
	"github.com/sshure/sshure/tunnel"
)

const loopback = "127.0.0.1"

type tunnelResource struct{ lender }

type tunnelModel struct {
	Host      types.String `tfsdk:"host"`
	Remote    types.String `tfsdk:"remote"`
	Wait      types.String `tfsdk:"wait"`
	LocalHost types.String `tfsdk:"local_host"`
	LocalPort types.Int64  `tfsdk:"local_port"`
	Address   types.String `tfsdk:"address"`
}

func (tunnelResource) Metadata(_ context.Context, _ ephemeral.MetadataRequest, resp *ephemeral.MetadataResponse) {
	resp.TypeName = "sshure_tunnel"
}

func (tunnelResource) Schema(_ context.Context, _ ephemeral.SchemaRequest, resp *ephemeral.SchemaResponse) {
	resp.Schema = schema.Schema{Description: "A loopback port that leads through a host, during both plan and apply.", Attributes: map[string]schema.Attribute{
		"host":       schema.StringAttribute{Required: true, Description: hostText},
		"remote":     schema.StringAttribute{Required: true, Description: "Where the host connects to: HOST:PORT, or a unix socket's path."},
		"wait":       schema.StringAttribute{Optional: true, Description: waitText},
		"local_port": schema.Int64Attribute{Optional: true, Computed: true, Description: "The port to listen on. The default is a free one."},
		"local_host": schema.StringAttribute{Computed: true, Description: "The address listened on."},
		"address":    schema.StringAttribute{Computed: true, Description: "local_host:local_port."},
	}}
}

func (r tunnelResource) Open(ctx context.Context, req ephemeral.OpenRequest, resp *ephemeral.OpenResponse) {
	var m tunnelModel
	diags := &resp.Diagnostics
	if diags.Append(req.Config.Get(ctx, &m)...); diags.HasError() {
		return
	}
	forward := sshconfig.Forward{Kind: sshconfig.LocalForward, Listen: sshconfig.Endpoint{Host: loopback, Port: int(m.LocalPort.ValueInt64())}}
	if remote := m.Remote.ValueString(); strings.HasPrefix(remote, "/") {
		forward.Target.Path = remote
	} else if to, err := sshconfig.ParseTarget(remote); err == nil && to.Port != 0 && to.User == "" {
		forward.Target = sshconfig.Endpoint{Host: to.Host, Port: to.Port}
	} else {
		diags.AddAttributeError(path.Root("remote"), "Not an address", "remote takes HOST:PORT, or a unix socket's absolute path.")
	}
	if port := forward.Listen.Port; !m.LocalPort.IsNull() && (port < 1 || port > math.MaxUint16) {
		diags.AddAttributeError(path.Root("local_port"), "Not a port", "local_port takes 1 to 65535. Leave it out for a free one.")
	}
	patience := duration(m.Wait, "wait", 0, diags)
	if diags.HasError() {
		return
	}
	name := m.Host.ValueString()
	conn, err := r.connect(ctx, m.Host, patience)
	if report(diags, name, err) {
		return
	}
	logged := func(err error) { log.Printf("[WARN] tunnel through %s: %v", name, err) }
	open, err := tunnel.Open(ctx, r.client, conn.Host(), tunnel.Hooks{Failed: logged, Lost: logged}, forward)
	if report(diags, name, err) {
		return
	}
	r.lend(ctx, open, resp)
	port := open.Forwards()[0].Listen.Port
	m.LocalHost, m.LocalPort, m.Address = types.StringValue(loopback), types.Int64Value(int64(port)), types.StringValue(fmt.Sprint(loopback, ":", port))
	diags.Append(resp.Result.Set(ctx, m)...)
}
