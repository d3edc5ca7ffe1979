package provider

import (
	"errors"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/sshure/sshure"
)

// report adds err as a diagnostic that leads with its cause, and says whether
// there was one.
func report(diags *diag.Diagnostics, host string, err error) bool {
	if err == nil {
		return false
	}
	summary := strings.ReplaceAll(string(sshure.StatusOf(err)), "_", " ")
	if cause, ok := errors.AsType[sshure.Cause](err); ok {
		summary = string(cause)
	}
	diags.AddError(host+": "+summary, err.Error())
	return true
}

func warn(diags *diag.Diagnostics, host string, warnings []string) {
	for _, warning := range warnings {
		diags.AddWarning(host+": this works now, and soon won't", warning)
	}
}
