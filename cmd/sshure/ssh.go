package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/cmd/sshure/internal/sshcmd"
)

func sshCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ssh [ssh's flags] HOST [CMD]",
		Short: "Stand in for ssh, with its flags and exit status",
		Long: `Stand in for ssh, with its flags, output and exit status, and with sshure's
managed keys and explanations. A link to sshure that is named ssh does the same.
A call that needs more, such as -M or -X, is handed to the system's ssh.

` + sshcmd.Usage,
		Example: `  sshure ssh web1
  rsync -a -e 'sshure ssh' site/ web1:/srv/site/
  GIT_SSH_COMMAND='sshure ssh' git push`,
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if slices.Equal(args, []string{"--help"}) {
				return cmd.Help()
			}
			return exitStatus(sshcmd.Command{
				Version:  version(),
				Password: a.password,
				Client:   &sshure.Client{Prompt: a.prompt()},
			}.Run(cmd.Context(), args))
		},
	}
	// The flags of the other verbs do not apply.
	cmd.SetHelpTemplate("{{.Long}}\n\nExamples:\n{{.Example}}\n")
	return cmd
}
