package provider

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/hashicorp/terraform-plugin-framework/types"
)

// An arrival is a resource whose host the plan does not know.
//
// Terraform plans each resource again during the apply, once its host is known and
// perhaps still booting, and tells a provider neither which phase it is in nor what
// it planned before. So the plan leaves a mark in the working folder's .terraform,
// which travels with a saved plan.
type arrival struct {
	kind string
	// detail tells the resource from others of its kind, since a provider is not
	// given its address. It may be unknown too.
	detail types.String
}

func arrivalDir() string {
	return filepath.Join(cmp.Or(os.Getenv("TF_DATA_DIR"), ".terraform"), "sshure")
}

// marks returns the arrival's own file name, and the one for an unknown detail.
func (a arrival) marks() []string {
	name := func(detail string) string { return fmt.Sprintf("%s-%.8x", a.kind, sha256.Sum256([]byte(detail))) }
	return []string{name(a.detail.ValueString()), name("")}
}

func (a arrival) announce() error {
	if err := os.MkdirAll(arrivalDir(), 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(arrivalDir(), a.marks()[0]), nil, 0o644)
}

func (a arrival) forget() {
	for _, mark := range a.marks() {
		_ = os.Remove(filepath.Join(arrivalDir(), mark))
	}
}

// arrivals are the marks that were there when this phase began.
type arrivals map[string]bool

func loadArrivals() arrivals {
	found := arrivals{}
	entries, _ := os.ReadDir(arrivalDir())
	for _, entry := range entries {
		found[entry.Name()] = true
	}
	return found
}

func (found arrivals) expect(a arrival) bool {
	marks := a.marks()
	return found[marks[0]] || found[marks[1]]
}
