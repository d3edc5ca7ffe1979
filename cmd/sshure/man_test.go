package main

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

// TestManPages also makes the pages for scripts/release, which keeps their
// generator out of the binary.
func TestManPages(t *testing.T) {
	dir := cmp.Or(os.Getenv("SSHURE_MAN_DIR"), t.TempDir())
	root := newApp(os.Stdin, os.Stdout, os.Stderr).rootCommand()
	root.DisableAutoGenTag = true
	if err := doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "sshure", Manual: "sshure manual"}, dir); err != nil {
		t.Fatal(err)
	}
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		page, err := os.ReadFile(filepath.Join(dir, strings.ReplaceAll(cmd.CommandPath(), " ", "-")+".1"))
		if err != nil || !cmd.HasSubCommands() && !strings.Contains(string(page), ".SH EXAMPLE") {
			t.Errorf("%s has no page with an example: %v", cmd.CommandPath(), err)
		}
		for _, verb := range cmd.Commands() {
			if verb.IsAvailableCommand() {
				check(verb)
			}
		}
	}
	check(root)
}
