package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/transfer"
)

func pushCommand(a *app) *cobra.Command {
	c := copier{app: a}
	return c.command(&cobra.Command{
		Use:   "push HOST... -- SRC DST",
		Short: "Copy a file or tree to hosts",
		Long: `Make DST on each host a copy of the local file or tree SRC, with its modes,
times and links. If SRC is a file and DST is a folder or ends in a slash, the
copy goes into it. Files whose size and time match are skipped.

A file appears whole or not at all, and nothing is replaced or deleted until
everything has arrived.`,
		Example: `  sshure push 'web[01-20]' --sudo --delete -- site /var/www
  sshure push db -- dump.sql /tmp`,
		RunE: func(cmd *cobra.Command, args []string) error {
			names, src, dst, err := splitPaths(cmd, args)
			if err != nil {
				return err
			}
			if info, err := os.Stat(src); err != nil {
				return badInput(err)
			} else if !info.IsDir() && !info.Mode().IsRegular() {
				return badUsage("%s is neither a file nor a folder", src)
			}
			hosts, err := a.hosts(cmd.Context(), names)
			if err != nil {
				return err
			}
			return c.run(cmd.Context(), hosts, func(ctx context.Context, conn *sshure.Conn) (transfer.Result, error) {
				return transfer.Push(ctx, conn, src, dst, c.options)
			})
		},
	})
}
