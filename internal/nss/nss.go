// Package nss looks names up as ssh does, through the C library. A static binary cannot
// load the modules by which mDNS, libvirt and directory services supply names.
package nss

import (
	"context"
	"os/exec"
	"strings"
)

// Lookup returns the addresses of name, and none where there is no getent.
func Lookup(ctx context.Context, name string) (addresses []string) {
	out, _ := exec.CommandContext(ctx, "getent", "ahosts", "--", name).Output()
	for line := range strings.Lines(string(out)) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[1] == "STREAM" {
			addresses = append(addresses, fields[0])
		}
	}
	return addresses
}
