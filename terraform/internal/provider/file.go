package provider

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/transfer"
)

type fileResource struct{ *fleet }

type fileModel struct {
	Host      types.String `tfsdk:"host"`
	Path      types.String `tfsdk:"path"`
	Content   types.String `tfsdk:"content"`
	ContentWO types.String `tfsdk:"content_wo"`
	Version   types.String `tfsdk:"content_wo_version"`
	Mode      types.String `tfsdk:"mode"`
	Sudo      types.Bool   `tfsdk:"sudo"`
	Written   types.String `tfsdk:"written"`
}

func (m fileModel) arrival() arrival { return arrival{"file", m.Path} }

func (m fileModel) read(ctx context.Context, conn *sshure.Conn) ([]byte, fs.FileMode, error) {
	return transfer.ReadFile(ctx, conn, m.Path.ValueString(), transfer.Options{Sudo: m.Sudo.ValueBool()})
}

func (m fileModel) mode() fs.FileMode {
	bits, _ := strconv.ParseUint(m.Mode.ValueString(), 8, 32)
	return fs.FileMode(bits)
}

func modeText(mode fs.FileMode) types.String {
	return types.StringValue(fmt.Sprintf("%04o", mode.Perm()))
}

func (fileResource) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = "sshure_file"
}

func (fileResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{Description: "A file on a host, replaced whole or not at all.", Attributes: map[string]schema.Attribute{
		"host":               identifying(hostText),
		"path":               identifying("The file's path. A relative one starts from the login's home."),
		"content":            schema.StringAttribute{Optional: true, Description: "The content, which is kept in the plan and the state."},
		"content_wo":         schema.StringAttribute{Optional: true, WriteOnly: true, Sensitive: true, Description: "Content that is kept in neither, not even as a hash."},
		"content_wo_version": schema.StringAttribute{Optional: true, Description: "If set, content_wo is written when this changes, and is not compared with the host's file."},
		"mode":               schema.StringAttribute{Optional: true, Computed: true, Description: "Octal permissions. The default is 0644, or 0600 with content_wo."},
		"sudo":               sudoAttribute(),
		"written":            schema.StringAttribute{Computed: true, Description: "When the file was last written, for use in triggers."},
	}}
}

var octalMode = regexp.MustCompile(`^0?[0-7]{3}$`)

func (fileResource) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	var m fileModel
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	if !m.Content.IsUnknown() && !m.ContentWO.IsUnknown() && m.Content.IsNull() == m.ContentWO.IsNull() {
		resp.Diagnostics.AddError("No single content", "Set exactly one of content and content_wo.")
	}
	if !m.Mode.IsNull() && !m.Mode.IsUnknown() && !octalMode.MatchString(m.Mode.ValueString()) {
		resp.Diagnostics.AddAttributeError(path.Root("mode"), "Not a mode", `mode takes octal permissions such as "0644".`)
	}
}

func (r fileResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	var plan, config fileModel
	resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...)
	if resp.Diagnostics.Append(req.Config.Get(ctx, &config)...); resp.Diagnostics.HasError() {
		return
	}
	if config.Mode.IsNull() {
		mode := modeText(0o644)
		if !config.ContentWO.IsNull() {
			mode = modeText(0o600)
		}
		if !plan.Mode.Equal(mode) {
			plan.Mode, plan.Written = mode, types.StringUnknown()
		}
	}
	conn := r.planLogin(ctx, plan.Host, plan.arrival(), req.State.Raw.IsNull(), &resp.Diagnostics)
	switch {
	case conn == nil || plan.Path.IsUnknown() || plan.Sudo.IsUnknown():
	case req.State.Raw.IsNull():
		// One read shows that the account and its sudo work, for all the host's files.
		err := r.planProbe(probe{plan.Host.ValueString(), "file", plan.Sudo.ValueBool()}, func() error {
			_, _, err := plan.read(ctx, conn)
			return err
		})
		if errors.As(err, new(sshure.Cause)) {
			report(&resp.Diagnostics, plan.Host.ValueString(), err)
		}
	case !config.ContentWO.IsNull() && config.Version.IsNull() && !plan.Written.IsUnknown():
		// Only a plan sees write-only content, so its drift is found here.
		data, _, err := plan.read(ctx, conn)
		if !report(&resp.Diagnostics, plan.Host.ValueString(), err) && (config.ContentWO.IsUnknown() || string(data) != config.ContentWO.ValueString()) {
			plan.Written = types.StringUnknown()
		}
	}
	resp.Diagnostics.Append(resp.Plan.Set(ctx, plan)...)
}

func (r fileResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	r.write(ctx, req.Plan, req.Config, &resp.State, &resp.Diagnostics)
}

func (r fileResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	r.write(ctx, req.Plan, req.Config, &resp.State, &resp.Diagnostics)
}

func (r fileResource) write(ctx context.Context, plan tfsdk.Plan, config tfsdk.Config, state *tfsdk.State, diags *diag.Diagnostics) {
	var m fileModel
	var secret types.String
	diags.Append(plan.Get(ctx, &m)...)
	if diags.Append(config.GetAttribute(ctx, path.Root("content_wo"), &secret)...); diags.HasError() {
		return
	}
	err := r.change(ctx, m.Host, m.arrival(), false, func(conn *sshure.Conn) error {
		data := []byte(m.Content.ValueString() + secret.ValueString())
		return transfer.WriteFile(ctx, conn, m.Path.ValueString(), data, m.mode(), transfer.Options{Sudo: m.Sudo.ValueBool()})
	})
	if !report(diags, m.Host.ValueString(), err) {
		m.Written = types.StringValue(time.Now().UTC().Format(time.RFC3339Nano))
		diags.Append(state.Set(ctx, m)...)
	}
}

func (r fileResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var m fileModel
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() || r.client == nil {
		return
	}
	conn, err := r.connect(ctx, m.Host, 0)
	if report(&resp.Diagnostics, m.Host.ValueString(), err) {
		return
	}
	data, mode, err := m.read(ctx, conn)
	// Only the host's own word means that the file is gone.
	if errors.Is(err, fs.ErrNotExist) && !errors.As(err, new(sshure.Cause)) {
		resp.State.RemoveResource(ctx)
		return
	}
	if report(&resp.Diagnostics, m.Host.ValueString(), err) {
		return
	}
	// An import cannot see whether the file is meant for content_wo.
	imported := m.Mode.IsNull() && mode&0o004 != 0 && utf8.Valid(data) && !bytes.Contains(data, []byte("PRIVATE KEY"))
	if imported || !m.Content.IsNull() {
		m.Content = types.StringValue(strings.ToValidUTF8(string(data), "\uFFFD"))
	}
	if m.Mode.IsNull() || m.mode() != mode.Perm() {
		m.Mode = modeText(mode)
	}
	resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
}

func (r fileResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m fileModel
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	err := r.change(ctx, m.Host, m.arrival(), false, func(conn *sshure.Conn) error {
		name := m.Path.ValueString()
		if strings.HasPrefix(name, "~/") {
			name = "." + name[1:] // a command starts in the login's home
		}
		cmd := conn.Command(ctx, "rm", "-f", "--", name)
		cmd.Sudo = m.Sudo.ValueBool()
		return cmd.Run()
	})
	report(&resp.Diagnostics, m.Host.ValueString(), err)
}

var importID = regexp.MustCompile(`(?s)^(sudo:)?(.+?):((?:/[^/]|~/).*)$`)

func (fileResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	parts := importID.FindStringSubmatch(req.ID)
	if parts == nil {
		resp.Diagnostics.AddError("Not a file's ID", "Give HOST:/PATH, HOST:~/PATH or sudo:HOST:/PATH.")
		return
	}
	m := fileModel{Host: types.StringValue(parts[2]), Path: types.StringValue(parts[3])}
	if parts[1] != "" {
		m.Sudo = types.BoolValue(true)
	}
	resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
}
