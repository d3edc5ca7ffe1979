package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/cmd/sshure/internal/report"
	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/transfer"
)

// A copier is what push and pull have in common.
type copier struct {
	*app
	options transfer.Options
}

func (c *copier) command(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&c.options.Delete, "delete", false, "remove from DST what the tree SRC does not have")
	cmd.Flags().BoolVar(&c.options.Force, "force", false, "copy files even where size and time match")
	return takesDryRun(cmd)
}

func splitPaths(cmd *cobra.Command, args []string) (hosts []string, src, dst string, err error) {
	hosts, paths := splitAtDash(cmd, args)
	if len(paths) != 2 || paths[0] == "" || paths[1] == "" {
		return nil, "", "", badUsage("give one SRC and one DST after --")
	}
	for _, host := range hosts { // Written as for scp, DST would make a folder of that name.
		if strings.HasPrefix(paths[0], host+":") || strings.HasPrefix(paths[1], host+":") {
			return nil, "", "", badUsage("SRC and DST are plain paths: leave out %q, or write ./ before a name that starts so", host+":")
		}
	}
	return hosts, paths[0], paths[1], nil
}

// copied is what a transfer did on one host, or in a dry run would do.
type copied struct {
	Changed   bool  `json:"changed"`
	Copied    int   `json:"copied"`
	Bytes     int64 `json:"bytes"`
	Created   int   `json:"created"`
	Updated   int   `json:"updated"`
	Deleted   int   `json:"deleted"`
	Unchanged int   `json:"unchanged"`
	DryRun    bool  `json:"dry_run,omitempty"`
	// Changes is given in a dry run.
	Changes []pathChange `json:"changes,omitempty"`
	skipped []string
}

type pathChange struct {
	Action string `json:"action"`
	Path   string `json:"path"`
}

func (c *copier) run(ctx context.Context, hosts []sshure.Host, work func(context.Context, *sshure.Conn) (transfer.Result, error)) error {
	meter := new(transfer.Meter)
	c.options.Sudo, c.options.DryRun, c.options.Meter = c.sudo, c.dryRun, meter
	c.options.Connections = max(1, 8/len(hosts)) // the hosts themselves fill the link
	view := report.View[copied]{Text: copied.text, Warnings: copied.warnings, Progress: progressOf(meter)}
	return each(ctx, c.app, hosts, view, func(ctx context.Context, conn *sshure.Conn) (copied, error) {
		result, err := work(ctx, conn)
		if err != nil {
			return copied{}, err
		}
		return copiedFrom(result, c.dryRun), nil
	})
}

func copiedFrom(r transfer.Result, dryRun bool) copied {
	c := copied{
		Copied: len(r.Copied), Bytes: r.Bytes, Created: len(r.Created), Updated: len(r.Updated),
		Deleted: len(r.Deleted), Unchanged: r.Unchanged, DryRun: dryRun, skipped: r.Skipped,
	}
	c.Changed = c.Copied+c.Created+c.Updated+c.Deleted > 0
	list := func(action string, paths []string) {
		for _, path := range paths {
			c.Changes = append(c.Changes, pathChange{action, path})
		}
	}
	if dryRun {
		list("delete", r.Deleted)
		list("mkdir", r.Created)
		list("copy", r.Copied)
		list("chmod", r.Updated)
	}
	return c
}

func (c copied) text() string {
	var parts []string
	count := func(n int, what string) {
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, what))
		}
	}
	count(c.Copied, "copied ("+byteCount(c.Bytes)+")")
	count(c.Created, english.PluralWord(c.Created, "new folder", ""))
	count(c.Updated, "with a new mode")
	count(c.Deleted, "deleted")
	count(c.Unchanged, "unchanged")
	var out strings.Builder
	if c.DryRun {
		out.WriteString("dry run: ")
	}
	if out.WriteString(strings.Join(parts, ", ")); len(parts) == 0 {
		out.WriteString("nothing to copy")
	}
	for _, change := range c.Changes {
		fmt.Fprintf(&out, "\nwould %s %s", change.Action, escape.Line(change.Path))
	}
	return out.String()
}

func (c copied) warnings() []string {
	if len(c.skipped) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("devices, sockets and pipes are not copied: %d skipped, such as %q", len(c.skipped), c.skipped[0])}
}

func byteCount(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// progressOf gives the amount, the rate since the first byte, and the time left.
func progressOf(meter *transfer.Meter) func() string {
	var began time.Time
	var before int64
	return func() string {
		done, total := meter.Bytes()
		text := byteCount(done) + " of " + byteCount(max(done, total))
		if done == before {
			return text
		}
		if began.IsZero() {
			began, before = time.Now(), done
			return text
		}
		rate := float64(done-before) / time.Since(began).Seconds()
		left := time.Duration(float64(max(total-done, 0))/rate+0.5) * time.Second
		return fmt.Sprintf("%s, %s/s, %s left", text, byteCount(int64(rate)), left)
	}
}
