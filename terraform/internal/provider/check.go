package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/doctor"
)

type checkSource struct{ *fleet }

type checkModel struct {
	hostsModel
	Needs types.List   `tfsdk:"needs"`
	Sudo  types.Bool   `tfsdk:"sudo"`
	Wait  types.String `tfsdk:"wait"`
}

func (checkSource) Metadata(_ context.Context, _ datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = "sshure_check"
}

func (checkSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = schema.Schema{Description: "Fails the plan, with the diagnosis, unless every host lets us in and meets the needs.", Attributes: map[string]schema.Attribute{
		"host":  schema.StringAttribute{Optional: true, Description: hostText},
		"hosts": schema.ListAttribute{Optional: true, ElementType: types.StringType, Description: hostsText},
		"needs": schema.ListAttribute{Optional: true, ElementType: types.StringType, Description: "What sshure doctor takes with --need."},
		"sudo":  schema.BoolAttribute{Optional: true, Description: "Check commands and folders as root."},
		"wait":  schema.StringAttribute{Optional: true, Description: waitText},
	}}
}

func (s checkSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var m checkModel
	diags := &resp.Diagnostics
	if diags.Append(req.Config.Get(ctx, &m)...); diags.HasError() {
		return
	}
	options := doctor.Options{Sudo: m.Sudo.ValueBool()}
	for _, text := range texts(ctx, m.Needs, diags) {
		need, err := doctor.ParseNeed(text)
		if err != nil {
			diags.AddAttributeError(path.Root("needs"), "Not a need", err.Error())
		}
		options.Needs = append(options.Needs, need)
	}
	patience := duration(m.Wait, "wait", 0, diags)
	hosts, err := s.selectHosts(m.patterns(ctx, diags)...)
	if report(diags, "hosts", err) || diags.HasError() {
		return
	}
	for result := range sshure.EachHost(ctx, sshure.Pace{}, hosts, func(ctx context.Context, host sshure.Host) (doctor.Report, error) {
		conn, err := s.memberFor(host).connect(ctx, patience)
		if err != nil {
			return doctor.Report{}, err
		}
		return doctor.CheckConn(ctx, conn, options)
	}) {
		report(diags, result.Host.Name, result.Err)
		warn(diags, result.Host.Name, append(result.Value.Info.Warnings, result.Value.Warnings...))
	}
	diags.Append(resp.State.Set(ctx, m)...)
}
