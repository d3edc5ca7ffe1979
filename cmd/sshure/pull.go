package main

import (
	"context"
	"net/url"
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/transfer"
)

func pullCommand(a *app) *cobra.Command {
	c := copier{app: a}
	return c.command(&cobra.Command{
		Use:   "pull HOST... -- SRC DST",
		Short: "Copy a file or tree from hosts",
		Long: `Make the local DST a copy of the file or tree SRC on a host, as push does the
other way. With several hosts, each one's copy goes to DST/HOST/.

Whatever a host sends, nothing is written outside its destination. Your working
folder and your home take a tree only if SRC ends in a slash, so that a host
cannot pass a tree off for a file there.`,
		Example: `  sshure pull db -- /var/backups/app.sql .
  sshure pull --inventory hosts.yml web --sudo -- /var/log/nginx logs`,
		RunE: func(cmd *cobra.Command, args []string) error {
			names, src, dst, err := splitPaths(cmd, args)
			if err != nil {
				return err
			}
			hosts, err := a.hosts(cmd.Context(), names)
			if err != nil {
				return err
			}
			if info, err := os.Stat(dst); len(hosts) > 1 && err == nil && !info.IsDir() {
				return badUsage("%s must be a folder, to hold the copies of %d hosts", dst, len(hosts))
			}
			return c.run(cmd.Context(), hosts, func(ctx context.Context, conn *sshure.Conn) (transfer.Result, error) {
				if len(hosts) == 1 {
					return transfer.Pull(ctx, conn, src, dst, c.options)
				}
				return transfer.Pull(ctx, conn, src, dst+"/"+folderFor(conn.Host().Name)+"/", c.options)
			})
		},
	})
}

// folderFor spells a host's name as a single file name that is its alone.
func folderFor(host string) string {
	if strings.Trim(host, ".") == "" {
		return strings.ReplaceAll(host, ".", "%2E")
	}
	if runtime.GOOS == "windows" {
		return url.QueryEscape(host)
	}
	return strings.NewReplacer("%", "%25", "/", "%2F").Replace(host)
}
