// Command sshure logs in wherever ssh does, says why when it cannot, and does
// not lock its owner out.
//
// Each verb is one file, listed in verbs.go. A verb checks its own input, gets
// its hosts from [app.hosts], and passes its work to [each].
package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sshure/sshure/internal/heap"
)

func main() {
	heap.SpaceCollections()
	cobra.EnableCommandSorting = false // The help keeps the order of verbs.go.
	args := os.Args[1:]
	if strings.TrimSuffix(strings.ToLower(filepath.Base(os.Args[0])), ".exe") == "ssh" {
		args = append([]string{"ssh"}, args...)
	}
	os.Exit(newApp(os.Stdin, os.Stdout, os.Stderr).execute(context.Background(), args))
}
