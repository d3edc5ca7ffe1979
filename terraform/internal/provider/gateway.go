package provider

import (
	"context"
	"log"

	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/gateway"
	"github.com/sshure/sshure/internal/pubkey"
)

type gatewayResource struct{ lender }

type gatewayModel struct {
	hostsModel
	Wait           types.String `tfsdk:"wait"`
	Address        types.String `tfsdk:"address"`
	Port           types.Int64  `tfsdk:"port"`
	Ports          types.Map    `tfsdk:"ports"`
	PrivateKey     types.String `tfsdk:"private_key"`
	PrivateKeyFile types.String `tfsdk:"private_key_file"`
	HostKey        types.String `tfsdk:"host_key"`
	KnownHostsFile types.String `tfsdk:"known_hosts_file"`
}

func (gatewayResource) Metadata(_ context.Context, _ ephemeral.MetadataRequest, resp *ephemeral.MetadataResponse) {
	resp.TypeName = "sshure_gateway"
}

func (gatewayResource) Schema(_ context.Context, _ ephemeral.SchemaRequest, resp *ephemeral.SchemaResponse) {
	resp.Schema = schema.Schema{Description: "An SSH server on loopback that lends our logins to other providers and to provisioners.", Attributes: map[string]schema.Attribute{
		"host":             schema.StringAttribute{Optional: true, Description: hostText},
		"hosts":            schema.ListAttribute{Optional: true, ElementType: types.StringType, Description: hostsText},
		"wait":             schema.StringAttribute{Optional: true, Description: waitText},
		"address":          schema.StringAttribute{Computed: true, Description: "The address listened on."},
		"port":             schema.Int64Attribute{Computed: true, Description: "The port for all hosts, where the user name picks the host."},
		"ports":            schema.MapAttribute{Computed: true, ElementType: types.Int64Type, Description: "A port for each host, which takes any user name."},
		"private_key":      schema.StringAttribute{Computed: true, Sensitive: true, Description: "The only key that logs in, made for this run."},
		"private_key_file": schema.StringAttribute{Computed: true, Description: "A file with that key."},
		"host_key":         schema.StringAttribute{Computed: true, Description: "The gateway's host key, which lasts between runs."},
		"known_hosts_file": schema.StringAttribute{Computed: true, Description: "A known_hosts file with that key."},
	}}
}

func (r gatewayResource) Open(ctx context.Context, req ephemeral.OpenRequest, resp *ephemeral.OpenResponse) {
	var m gatewayModel
	diags := &resp.Diagnostics
	if diags.Append(req.Config.Get(ctx, &m)...); diags.HasError() {
		return
	}
	patience := duration(m.Wait, "wait", 0, diags)
	hosts, err := r.selectHosts(m.patterns(ctx, diags)...)
	if report(diags, "hosts", err) || diags.HasError() {
		return
	}
	// The borrower would find a login problem only in the middle of the apply.
	for result := range sshure.EachHost(ctx, sshure.Pace{}, hosts, func(ctx context.Context, host sshure.Host) (*sshure.Conn, error) {
		return r.memberFor(host).connect(ctx, patience)
	}) {
		report(diags, result.Host.Name, result.Err)
	}
	if diags.HasError() {
		return
	}
	g, err := gateway.Start(context.WithoutCancel(ctx), r.client, hosts, gateway.Options{Failed: func(host sshure.Host, err error) {
		log.Printf("[WARN] gateway to %s: %v", host.Name, err)
	}})
	if report(diags, "gateway", err) {
		return
	}
	r.lend(ctx, g, resp)
	ports := map[string]int{}
	for name, endpoint := range g.Hosts {
		ports[name] = endpoint.Port
	}
	m.Ports, _ = types.MapValueFrom(ctx, types.Int64Type, ports)
	m.Address, m.Port = types.StringValue(g.Addr.Addr().String()), types.Int64Value(int64(g.Addr.Port()))
	m.PrivateKey, m.PrivateKeyFile = types.StringValue(string(g.PrivateKey)), types.StringValue(g.KeyFile)
	m.HostKey = types.StringValue(pubkey.Text(g.HostKey))
	m.KnownHostsFile = types.StringValue(g.KnownHostsFile)
	diags.Append(resp.Result.Set(ctx, m)...)
}
