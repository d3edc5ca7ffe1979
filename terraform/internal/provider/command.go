package provider

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/mapplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/access"
	"github.com/sshure/sshure/internal/capped"
)

const (
	// keptOutput bounds what a command adds to the state.
	keptOutput = 64 << 10
	// destroying is the private key that tells a destroy from half of a replacement.
	destroying = "destroying"

	undecided = "The command may have run, so it is not run again. Look at the host. " +
		"If it ran, untaint this resource; if it did not, remove it with `state rm`, and apply."
	undecidedDestroy = "The destroy command may have run, so it is not run again. Look at the host: " +
		"the next destroy only forgets this resource."
)

type commandResource struct{ *fleet }

type commandModel struct {
	Host     types.String `tfsdk:"host"`
	Create   types.String `tfsdk:"create"`
	Destroy  types.String `tfsdk:"destroy"`
	Triggers types.Map    `tfsdk:"triggers"`
	Sudo     types.Bool   `tfsdk:"sudo"`
	Guarded  types.Bool   `tfsdk:"guarded"`
	Within   types.String `tfsdk:"within"`
	Status   types.String `tfsdk:"status"`
	Stdout   types.String `tfsdk:"stdout"`
}

func (m commandModel) arrival() arrival { return arrival{"command", m.Create} }

func (commandResource) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = "sshure_command"
}

func (commandResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{Description: "A command that runs once on a host.", Attributes: map[string]schema.Attribute{
		"host":    identifying(hostText),
		"create":  identifying("The command line to run when the resource is created, read by the login's shell."),
		"destroy": schema.StringAttribute{Optional: true, Description: "The command line to run when it is destroyed."},
		"triggers": schema.MapAttribute{Optional: true, ElementType: types.StringType, Description: "Values whose change replaces the resource.",
			PlanModifiers: []planmodifier.Map{mapplanmodifier.RequiresReplace()}},
		"sudo":    sudoAttribute(),
		"guarded": schema.BoolAttribute{Optional: true, Description: "Run under the guard: the host undoes changes to sshd, keys and firewall unless a new login confirms them."},
		"within":  schema.StringAttribute{Optional: true, Description: "How long the guard waits for that login. The default is 60s."},
		"status":  schema.StringAttribute{Computed: true, Description: "ok, or unknown if the link died while the command ran."},
		"stdout": schema.StringAttribute{Computed: true, Sensitive: true, Description: "The last 64 KiB that create printed.",
			PlanModifiers: []planmodifier.String{stringplanmodifier.UseStateForUnknown()}},
	}}
}

func (r commandResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	var m commandModel
	if req.Plan.Raw.IsNull() {
		resp.Diagnostics.Append(resp.Private.SetKey(ctx, destroying, []byte("true"))...)
		if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); !m.Destroy.IsNull() {
			r.planRun(ctx, m, m.Destroy, false, &resp.Diagnostics)
		}
		return
	}
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	duration(m.Within, "within", 0, &resp.Diagnostics)
	// Terraform plans a replacement a second time with no state. A resource that
	// is here with one is not tainted, so someone has decided that its command ran.
	m.Status = types.StringValue(string(sshure.StatusOK))
	if req.State.Raw.IsNull() {
		m.Status = types.StringUnknown()
		r.planRun(ctx, m, m.Create, true, &resp.Diagnostics)
	}
	resp.Diagnostics.Append(resp.Plan.Set(ctx, m)...)
}

// planRun fails the plan unless the account can run commands, and sudo will let line run.
func (r commandResource) planRun(ctx context.Context, m commandModel, line types.String, creating bool, diags *diag.Diagnostics) {
	conn := r.planLogin(ctx, m.Host, m.arrival(), creating, diags)
	if conn == nil {
		return
	}
	err := r.planProbe(probe{m.Host.ValueString(), "command", m.Sudo.ValueBool()}, func() error {
		cmd := conn.Line(ctx, "true")
		cmd.Sudo = m.Sudo.ValueBool()
		return cmd.Run()
	})
	// A rule may allow this line and little else. The guard needs a whole shell.
	if narrow := errors.Is(err, sshure.SudoDenied) || errors.Is(err, sshure.SudoNeedsPassword); narrow && !m.Guarded.ValueBool() {
		if conn.Command(ctx, "sudo", append([]string{"-n", "-l", "--"}, strings.Fields(line.ValueString())...)...).Run() == nil {
			return
		}
	}
	report(diags, m.Host.ValueString(), err)
}

func (r commandResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var m commandModel
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	out, err := r.run(ctx, m, m.Create.ValueString(), &resp.Diagnostics)
	status := sshure.StatusOf(err)
	if status == sshure.StatusUnknown {
		err = fmt.Errorf("%w\n\n%s", err, undecided)
	}
	if failed := report(&resp.Diagnostics, m.Host.ValueString(), err); !failed || status == sshure.StatusUnknown {
		m.Status, m.Stdout = types.StringValue(string(status)), types.StringValue(strings.ToValidUTF8(out, "\uFFFD"))
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

func (r commandResource) run(ctx context.Context, m commandModel, line string, diags *diag.Diagnostics) (string, error) {
	out := capped.Tail{Limit: keptOutput}
	err := r.change(ctx, m.Host, m.arrival(), m.Guarded.ValueBool(), func(conn *sshure.Conn) error {
		if m.Guarded.ValueBool() {
			outcome, err := access.Guard(ctx, conn, access.Change{Apply: access.Line(line), Sudo: m.Sudo.ValueBool(), Within: duration(m.Within, "within", 0, diags)})
			for _, warning := range outcome.Warnings {
				diags.AddWarning(m.Host.ValueString()+": about the guard", warning)
			}
			_, _ = out.Write([]byte(outcome.Stdout))
			return err
		}
		cmd := conn.Line(ctx, line)
		cmd.Sudo, cmd.Stdout = m.Sudo.ValueBool(), &out
		err := cmd.Run()
		if errors.Is(err, context.Canceled) {
			// Stopped half-way, it may have done any part of its work.
			return fmt.Errorf("%w, so %w", err, sshure.ErrUnknown)
		}
		return err
	})
	return string(out.Data), err
}

// Read has nothing to look at: a command leaves no trace that we know of.
func (commandResource) Read(context.Context, resource.ReadRequest, *resource.ReadResponse) {}

// Update runs nothing: whatever should run the command again replaces the resource.
func (commandResource) Update(_ context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	resp.State.Raw = req.Plan.Raw
}

func (r commandResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m commandModel
	forGood, diags := req.Private.GetKey(ctx, destroying)
	if resp.Diagnostics.Append(append(diags, req.State.Get(ctx, &m)...)...); resp.Diagnostics.HasError() {
		return
	}
	// Terraform replaces what failed to be created, which would run it again.
	if m.Status.ValueString() == string(sshure.StatusUnknown) && forGood == nil {
		resp.Diagnostics.AddError(m.Host.ValueString()+": unknown", undecided)
		return
	}
	if m.Destroy.IsNull() {
		return
	}
	_, err := r.run(ctx, m, m.Destroy.ValueString(), &resp.Diagnostics)
	if sshure.StatusOf(err) == sshure.StatusUnknown {
		err, m.Destroy = fmt.Errorf("%w\n\n%s", err, undecidedDestroy), types.StringNull()
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
	report(&resp.Diagnostics, m.Host.ValueString(), err)
}
