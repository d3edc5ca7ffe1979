package main

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"
)

// TestManPages also makes the pages for scripts/release, which keeps their
// generator out of the binary.
func TestManPages(t *testing.T) {
	dir := cmp.Or(os.Getenv("SSHURE_MAN_DIR"), t.TempDir())
	root := newApp(os.Stdin, os.Stdout, os.Stderr).rootCommand()
	root.DisableAutoGenTag = true
	nameValues(root)
	if err := doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "sshure", Manual: "sshure manual"}, dir); err != nil {
		t.Fatal(err)
	}
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		page, err := os.ReadFile(filepath.Join(dir, strings.ReplaceAll(cmd.CommandPath(), " ", "-")+".1"))
		if err != nil || !cmd.HasSubCommands() && !strings.Contains(string(page), ".SH EXAMPLE") {
			t.Errorf("%s has no page with an example: %v", cmd.CommandPath(), err)
		}
		if !strings.Contains(string(page), "=TIME") {
			t.Errorf("the page of %s does not name --timeout's value", cmd.CommandPath())
		}
		for _, verb := range cmd.Commands() {
			if verb.IsAvailableCommand() && verb.Name() != "completion" { // Cobra writes its help.
				check(verb)
			}
		}
	}
	check(root)
}

// nameValues makes the pages show a flag's value as --help does. The generator
// would show its default.
func nameValues(cmd *cobra.Command) {
	cmd.Long = strings.ReplaceAll(cmd.Long, "\n  ", "\n    ") // In Markdown, which it reads, a table keeps its shape so.
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if name, usage := pflag.UnquoteUsage(flag); usage != flag.Usage {
			flag.DefValue, flag.Usage = name, usage
		}
	})
	for _, verb := range cmd.Commands() {
		nameValues(verb)
	}
}
