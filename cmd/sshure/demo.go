package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/cmd/sshure/internal/demo"
	"github.com/sshure/sshure/cmd/sshure/internal/report"
)

func demoCommand(a *app) *cobra.Command {
	var keep bool
	cmd := &cobra.Command{
		Use:   "demo [--keep]",
		Short: "See three real failures go right, on practice hosts",
		Long: `Starts practice hosts on loopback, and shows what an ordinary client gets there
beside what sshure does. The hosts take only keys and passwords made for this
run. Everything is kept in a temporary folder: your ~/.ssh is left alone.

The exit status is 1 if a story does not go as told. With --json there is one
line for each story, and the text goes to stderr.`,
		Example:           "  sshure demo\n  sshure demo --keep",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, out := cmd.Context(), a.screen.Stdout
			if a.json {
				out = a.screen.Stderr
			}
			program, err := os.Executable()
			if err != nil {
				return err
			}
			d, err := demo.Start(ctx, program, out)
			if err != nil {
				return err
			}
			defer d.Close()
			for _, story := range d.Stories() {
				result := sshure.Result[struct{}]{Host: sshure.Host{Name: story.Name}, Err: story.Tell(ctx)}
				if err := showOne(a, report.View[struct{}]{Aside: true}, result); err != nil {
					return err
				}
			}
			fmt.Fprintln(out, "\nAll three stories went as told.")
			if keep {
				d.Suggest()
				<-ctx.Done()
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&keep, "keep", false, "leave the hosts up until Ctrl-C, and print commands to try")
	return cmd
}
