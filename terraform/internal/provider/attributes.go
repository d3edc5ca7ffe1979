package provider

import (
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

const (
	hostText  = "The host, as ssh or the inventory names it."
	hostsText = "Hosts, ranges, or the inventory's groups and globs."
	waitText  = "How long to wait for a host that is still starting. The default is not to."
)

// identifying is a required string whose change makes another resource.
func identifying(description string) schema.StringAttribute {
	return schema.StringAttribute{Required: true, Description: description, PlanModifiers: []planmodifier.String{stringplanmodifier.RequiresReplace()}}
}

func sudoAttribute() schema.BoolAttribute {
	return schema.BoolAttribute{Optional: true, Description: "Act as root, through sudo unless the login is root's."}
}

// hostsModel is the choice of hosts for what takes one or several.
type hostsModel struct {
	Host  types.String `tfsdk:"host"`
	Hosts types.List   `tfsdk:"hosts"`
}

func (m hostsModel) patterns(ctx context.Context, diags *diag.Diagnostics) []string {
	if m.Host.IsNull() && m.Hosts.IsNull() {
		diags.AddError("No hosts", "Set host or hosts.")
	}
	patterns := texts(ctx, m.Hosts, diags)
	if !m.Host.IsNull() {
		patterns = append(patterns, m.Host.ValueString())
	}
	return patterns
}

func texts(ctx context.Context, list types.List, diags *diag.Diagnostics) (out []string) {
	diags.Append(list.ElementsAs(ctx, &out, false)...)
	return out
}

// duration reads an attribute such as "90s".
func duration(value types.String, name string, unset time.Duration, diags *diag.Diagnostics) time.Duration {
	if value.IsNull() || value.IsUnknown() {
		return unset
	}
	d, err := time.ParseDuration(value.ValueString())
	if err != nil || d <= 0 {
		diags.AddAttributeError(path.Root(name), "Not a duration", name+` takes a length of time such as "90s" or "5m".`)
	}
	return d
}
