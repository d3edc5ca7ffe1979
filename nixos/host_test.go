//go:build linux

package nixos

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestLanesRefuseAFolderThatOthersCanWrite(t *testing.T) {
	folder := t.TempDir()
	if err := os.Chmod(folder, 0o777); err != nil {
		t.Fatal(err)
	}
	for _, function := range []string{"lane", "gather"} {
		out, err := exec.CommandContext(t.Context(), "sh", "-c", pathsScript+hostScript, "sh", function, folder, "3").CombinedOutput()
		if err == nil || !strings.Contains(string(out), "is not ours") {
			t.Errorf("%s: %v: %s", function, err, out)
		}
	}
}
