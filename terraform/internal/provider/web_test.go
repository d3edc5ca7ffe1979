package provider_test

import (
	"context"
	"io"
	"net/http"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"
)

// web is a second provider, which knows nothing of SSH. web_visit asks a web server
// for /plan when it is planned and for /apply when it is created.
type web struct{ address string }

func serveWeb() error {
	w := new(web)
	return providerserver.Serve(context.Background(), func() provider.Provider { return w }, providerserver.ServeOpts{Address: "registry.terraform.io/sshure/web"})
}

func (*web) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName = "web"
}

func (*web) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	resp.Schema.Attributes = map[string]schema.Attribute{"address": schema.StringAttribute{Required: true}}
}

func (w *web) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("address"), &w.address)...)
}

func (*web) DataSources(context.Context) []func() datasource.DataSource { return nil }

func (w *web) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{func() resource.Resource { return visit{w} }, func() resource.Resource { return idle{} }}
}

type visit struct{ web *web }

func (v visit) get(ctx context.Context, page string, diags *diag.Diagnostics) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+v.web.address+page, nil)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		diags.AddError("no answer", err.Error())
		return
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	diags.AddWarning(string(text), "")
}

func (visit) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = "web_visit"
}

func (v visit) ModifyPlan(ctx context.Context, _ resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	v.get(ctx, "/plan", &resp.Diagnostics)
}

func (v visit) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	v.get(ctx, "/apply", &resp.Diagnostics)
	resp.State.Raw = req.Plan.Raw
}

func (visit) Schema(context.Context, resource.SchemaRequest, *resource.SchemaResponse) {}
func (visit) Read(context.Context, resource.ReadRequest, *resource.ReadResponse)       {}
func (visit) Update(context.Context, resource.UpdateRequest, *resource.UpdateResponse) {}
func (visit) Delete(context.Context, resource.DeleteRequest, *resource.DeleteResponse) {}

// idle does nothing, so its time is what any provider costs.
type idle struct{ visit }

func (idle) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = "web_idle"
}

func (idle) Create(_ context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	resp.State.Raw = req.Plan.Raw
}

func (idle) ModifyPlan(context.Context, resource.ModifyPlanRequest, *resource.ModifyPlanResponse) {}
