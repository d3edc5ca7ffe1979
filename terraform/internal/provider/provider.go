// Package provider maps Terraform's resources onto the sshure library.
package provider

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/heap"
	"github.com/sshure/sshure/inventory"
	"github.com/sshure/sshure/keyring/vault"
)

const defaultWait = 5 * time.Minute

// Serve runs the provider until Terraform stops it.
func Serve() error {
	// Unless told otherwise, the SDK sends Terraform a trace of every call, only
	// for Terraform to parse it and throw it away.
	if !slices.ContainsFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "TF_LOG") }) {
		_ = os.Setenv("TF_LOG_SDK", "off")
	}
	heap.SpaceCollections()
	p := &sshureProvider{fleet: new(fleet)}
	defer p.fleet.close()
	return providerserver.Serve(context.Background(), func() provider.Provider { return p },
		providerserver.ServeOpts{Address: "registry.terraform.io/sshure/sshure"})
}

// Terraform starts a process for each provider block, so there is one fleet, and
// resources are given it when they are made.
type sshureProvider struct{ fleet *fleet }

type providerModel struct {
	ConfigFile types.String `tfsdk:"config_file"`
	Inventory  types.String `tfsdk:"inventory"`
	State      types.String `tfsdk:"state"`
	AcceptNew  types.Bool   `tfsdk:"accept_new"`
	Wait       types.String `tfsdk:"wait"`
}

func (*sshureProvider) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName = "sshure"
}

func (*sshureProvider) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	resp.Schema = schema.Schema{Description: "Logs in wherever ssh does, and says why when it cannot.", Attributes: map[string]schema.Attribute{
		"config_file": schema.StringAttribute{Optional: true, Description: "An ssh_config to read in place of the user's and the system's."},
		"inventory":   schema.StringAttribute{Optional: true, Description: "An inventory file. Hosts are then names in it."},
		"state":       schema.StringAttribute{Optional: true, Description: "Where managed keys are kept: a folder, or vault://MOUNT/PATH."},
		"accept_new":  schema.BoolAttribute{Optional: true, Description: "Record unknown host keys. A changed key is still refused."},
		"wait":        schema.StringAttribute{Optional: true, Description: "How long to wait for a host that is not known until apply. The default is 5m."},
	}}
}

func (p *sshureProvider) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	var config providerModel
	if resp.Diagnostics.Append(req.Config.Get(ctx, &config)...); resp.Diagnostics.HasError() || !req.Config.Raw.IsFullyKnown() {
		return
	}
	client := &sshure.Client{ConfigFile: config.ConfigFile.ValueString(), AcceptNew: config.AcceptNew.ValueBool()}
	if password := os.Getenv("SSHURE_PASSWORD"); password != "" {
		client.Password = sshure.Password(password)
		_ = os.Unsetenv("SSHURE_PASSWORD")
	}
	var err error
	if client.Keyring, err = vault.Open(config.State.ValueString()); err != nil {
		resp.Diagnostics.AddAttributeError(path.Root("state"), "The state cannot be opened", err.Error())
	}
	f := p.fleet
	if !config.Inventory.IsNull() {
		if f.inventory, err = inventory.Load(config.Inventory.ValueString()); err != nil {
			resp.Diagnostics.AddAttributeError(path.Root("inventory"), "The inventory cannot be used", err.Error())
		}
	}
	f.patience = duration(config.Wait, "wait", defaultWait, &resp.Diagnostics)
	f.client, f.arrivals = client, loadArrivals()
}

func (p *sshureProvider) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{
		func() resource.Resource { return fileResource{p.fleet} },
		func() resource.Resource { return commandResource{p.fleet} },
		func() resource.Resource { return accessResource{p.fleet} },
	}
}

func (p *sshureProvider) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{func() datasource.DataSource { return checkSource{p.fleet} }}
}

func (p *sshureProvider) EphemeralResources(context.Context) []func() ephemeral.EphemeralResource {
	return []func() ephemeral.EphemeralResource{
		func() ephemeral.EphemeralResource { return tunnelResource{lender{p.fleet}} },
		func() ephemeral.EphemeralResource { return gatewayResource{lender{p.fleet}} },
	}
}
