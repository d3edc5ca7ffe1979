package transfer

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sshure/sshure/sshuretest"
)

func TestWriteScriptTakesOnlyAWholeFile(t *testing.T) {
	t.Parallel()
	dd := sshuretest.Program(t, "dd")
	for name, script := range map[string]string{
		"usual":    `exec ` + dd + ` "$@"`,
		"busybox":  `exec ` + sshuretest.Program(t, "busybox") + ` dd "$@"`,
		"silent":   `exec ` + dd + ` "$@" 2>/dev/null`,
		"no fsync": `echo "dd: unknown conversion fsync" >&2; exit 1`,
		"no sync":  dd + ` "$@"; echo "dd: fsync failed: Invalid argument" >&2; exit 1`,
		"quota":    dd + ` "$@"; echo "dd: fsync failed: Disk quota exceeded" >&2; exit 1`,
	} {
		for input, want := range map[string]string{"hello": "hello", "hell": "old", "": "old", "fifteen letters": "old"} {
			if name == "quota" {
				want = "old"
			}
			dir := t.TempDir()
			file := filepath.Join(dir, "file")
			sshuretest.WriteProgram(t, filepath.Join(dir, "dd"), "#!/bin/sh\n"+script)
			must(t, os.WriteFile(file, []byte("old"), 0o600))
			cmd := exec.Command("sh", "-c", writeScript, "sh", file, "stage", "644", fmt.Sprint(len("hello")))
			cmd.Env, cmd.Stdin = []string{"PATH=" + dir + ":" + os.Getenv("PATH")}, strings.NewReader(input)
			result := sshuretest.Run(t, cmd)
			if got, _ := os.ReadFile(file); string(got) != want || (result.Code == 0) != (want == "hello") {
				t.Errorf("%s dd, %q: the file holds %q: %v", name, input, got, result)
			}
		}
	}
}
