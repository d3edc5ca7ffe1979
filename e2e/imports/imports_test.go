// Package imports holds the module to its layers.
package imports

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/sshure/sshure"

func list(t *testing.T, format, pkg string) []string {
	t.Helper()
	out, err := exec.Command("go", "list", "-deps", "-f", format, module+pkg).Output()
	if err != nil {
		t.Fatalf("go list %s: %v", module+pkg, err)
	}
	return strings.Fields(string(out))
}

func TestLibraryImportsOnlyLightModules(t *testing.T) {
	light := []string{module, "github.com/gofrs/flock", "github.com/youmark/pkcs8", "github.com/Microsoft/go-winio"}
	for _, name := range list(t, "{{with .Module}}{{.Path}}{{end}}", "") {
		if !slices.Contains(light, name) && !strings.HasPrefix(name, "golang.org/x/") {
			t.Errorf("the root package depends on %s", name)
		}
	}
}

func TestForbiddenImports(t *testing.T) {
	for pkg, forbidden := range map[string]string{
		"/cmd/sshure": "testing",
		"/sshuretest": module, // the root's own tests import it
	} {
		if slices.Contains(list(t, "{{.ImportPath}}", pkg), forbidden) {
			t.Errorf("%s depends on %s", pkg, forbidden)
		}
	}
}
