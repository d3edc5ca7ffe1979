package provider

import (
	"context"
	"iter"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/access"
	"github.com/sshure/sshure/keyring"
)

type accessResource struct{ *fleet }

type accessModel struct {
	Host        types.String `tfsdk:"host"`
	Rotation    types.String `tfsdk:"rotation"`
	Retire      types.Bool   `tfsdk:"retire"`
	Sudo        types.Bool   `tfsdk:"sudo"`
	Fingerprint types.String `tfsdk:"fingerprint"`
	PublicKey   types.String `tfsdk:"public_key"`
}

func (m accessModel) arrival() arrival { return arrival{"access", types.StringNull()} }

func (accessResource) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = "sshure_access"
}

func (accessResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{Description: "A managed key on a host. Its private half is in the provider's state location, never in Terraform's.", Attributes: map[string]schema.Attribute{
		"host":        identifying(hostText),
		"rotation":    schema.StringAttribute{Optional: true, Description: "Any value. When it changes, the key is rotated."},
		"retire":      schema.BoolAttribute{Optional: true, Description: "Remove the key that let the first adoption in, once the managed one is proven."},
		"sudo":        sudoAttribute(),
		"fingerprint": schema.StringAttribute{Computed: true, Description: "The managed key's SHA-256 fingerprint."},
		"public_key":  schema.StringAttribute{Computed: true, Description: "The managed key, as authorized_keys spells it."},
	}}
}

func (r accessResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	var m accessModel
	if req.Plan.Raw.IsNull() {
		return
	}
	if r.client != nil && r.client.Keyring.IsDefault() {
		resp.Diagnostics.AddError("sshure_access needs the provider's state",
			"Set state to a folder that outlasts this run, or to vault://MOUNT/PATH. The default folder may be inside a throw-away container, and the keys would go with it.")
	}
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...); !resp.Diagnostics.HasError() {
		r.planLogin(ctx, m.Host, m.arrival(), req.State.Raw.IsNull(), &resp.Diagnostics)
	}
}

func (r accessResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var m accessModel
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...); !resp.Diagnostics.HasError() && r.changeKeys(ctx, &m, access.Adopt, &resp.Diagnostics) {
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

func (r accessResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var m, old accessModel
	resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...)
	if resp.Diagnostics.Append(req.State.Get(ctx, &old)...); resp.Diagnostics.HasError() {
		return
	}
	rotate := !m.Rotation.Equal(old.Rotation)
	if (!rotate || m.Retire.ValueBool() && !old.Retire.ValueBool()) && !r.changeKeys(ctx, &m, access.Adopt, &resp.Diagnostics) {
		return
	}
	if !rotate || r.changeKeys(ctx, &m, access.Rotate, &resp.Diagnostics) {
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

type keyChange func(context.Context, *sshure.Client, []sshure.Host, access.Options) iter.Seq[sshure.Result[access.Report]]

func (r accessResource) changeKeys(ctx context.Context, m *accessModel, change keyChange, diags *diag.Diagnostics) bool {
	name := m.Host.ValueString()
	err := r.change(ctx, m.Host, m.arrival(), false, func(conn *sshure.Conn) (err error) {
		for result := range change(ctx, r.client, []sshure.Host{conn.Host()}, access.Options{Sudo: m.Sudo.ValueBool(), Retire: m.Retire.ValueBool()}) {
			warn(diags, name, result.Warnings)
			err = result.Err
		}
		return err
	})
	if err == nil {
		_, err = r.refresh(ctx, m)
	}
	return !report(diags, name, err)
}

// refresh sets the key from the keyring, and reports whether there is one.
func (r accessResource) refresh(ctx context.Context, m *accessModel) (bool, error) {
	host, err := r.member(m.Host)
	if err != nil {
		return false, err
	}
	ref, err := host.resolve(ctx)
	if err != nil {
		return false, err
	}
	record, err := r.client.Keyring.Get(ctx, ref)
	if err != nil {
		return false, err
	}
	keys := record.In(keyring.Current)
	if len(keys) == 0 {
		return false, nil
	}
	m.Fingerprint, m.PublicKey = types.StringValue(keys[0].Public.Fingerprint()), types.StringValue(keys[0].Public.String())
	return true, nil
}

// Read plans a new adoption if the keyring has no key for the host, or if the host
// no longer takes it.
func (r accessResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var m accessModel
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() || r.client == nil {
		return
	}
	managed, err := r.refresh(ctx, &m)
	if report(&resp.Diagnostics, m.Host.ValueString(), err) {
		return
	}
	// A host that is down must not keep this resource from being destroyed, and
	// fails any other plan in ModifyPlan.
	if conn, err := r.connect(ctx, m.Host, 0); err == nil {
		for _, a := range conn.Info().Attempts {
			managed = managed && (a.Outcome != sshure.Refused || keyring.PublicKeyOf(a.Key).String() != m.PublicKey.ValueString())
		}
	}
	if !managed {
		resp.State.RemoveResource(ctx)
		return
	}
	resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
}

// Delete leaves the key on the host and in the keyring: it may be the last way in.
func (accessResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m accessModel
	resp.Diagnostics.Append(req.State.Get(ctx, &m)...)
	resp.Diagnostics.AddWarning(m.Host.ValueString()+": the managed key stays",
		"It may be the last way in. `sshure revoke HOST --key "+m.Fingerprint.ValueString()+"` removes it once another is proven.")
}
