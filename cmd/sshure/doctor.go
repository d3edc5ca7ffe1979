package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/cmd/sshure/internal/report"
	"github.com/sshure/sshure/doctor"
	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/sshconfig"
)

func doctorCommand(a *app) *cobra.Command {
	var options doctor.Options
	cmd := &cobra.Command{
		Use:   "doctor HOST... [--need WHAT]... [--via USER]",
		Short: "Log in, check what the work needs, and say why not",
		Long: `Logs in to each host and changes nothing. A failure comes with its hop, its cause
and a fix. Every --need is checked over that one login:

  sudo          commands run as root
  sftp          the SFTP subsystem answers
  docker        Docker answers at its socket
  socket:PATH   a forward to this unix socket connects
  tcp:ADDR      a forward to HOST:PORT, or to a PORT of the host, connects
  command:NAME  this program is in the PATH
  write:DIR     files can be made in this folder
  valid:TIME    the credential lasts this long, such as 2h or 7d

A server refuses a key in the same words for many reasons. --via logs in as
another user of the same host and finds the reason from inside.`,
		Example: `  sshure doctor web1
  sshure doctor 'node[1-3]' --need docker --need valid:2h
  sshure doctor deploy@web1 --via root`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if target, _ := sshconfig.ParseTarget(options.Via + "@host"); target.User != options.Via {
				return badUsage("--via %q: want the name of another user of the host", options.Via)
			}
			options.Sudo = a.sudo
			hosts, err := a.hosts(cmd.Context(), a.orAll(args))
			if err != nil {
				return err
			}
			view := report.View[*checkup]{
				Text:     func(c *checkup) string { return c.text(len(hosts) == 1, a.screen.Stdout) },
				Warnings: func(c *checkup) []string { return slices.Concat(c.report.Info.Warnings, c.report.Warnings) },
			}
			return eachHost(cmd.Context(), a, hosts, view, func(ctx context.Context, host sshure.Host) (*checkup, error) {
				return a.examine(ctx, host, options)
			})
		},
	}
	cmd.Flags().Func("need", "also check `WHAT`; may repeat", func(text string) error {
		need, err := doctor.ParseNeed(text)
		options.Needs = append(options.Needs, need)
		return err
	})
	cmd.Flags().StringVar(&options.Via, "via", "", "if refused, look from inside as `USER`")
	_ = cmd.RegisterFlagCompletionFunc("need", cobra.FixedCompletions(
		[]string{"sudo", "sftp", "docker", "socket:", "tcp:", "command:", "write:", "valid:"}, cobra.ShellCompDirectiveNoSpace|cobra.ShellCompDirectiveNoFileComp))
	return takesDryRun(cmd)
}

// A checkup is doctor's result for a host that let us in.
type checkup struct {
	User       string           `json:"user"`
	Address    string           `json:"address"`
	Port       int              `json:"port"`
	Server     string           `json:"server,omitempty"`
	HostKey    string           `json:"host_key,omitempty"`
	Credential report.Attempt   `json:"credential"`
	Attempts   []report.Attempt `json:"attempts"`
	Needs      []needResult     `json:"needs"`

	report doctor.Report
}

type needResult struct {
	Need   string `json:"need"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail,omitempty"`
	report.Reason
}

// examine checks one host. Its error is that of the first need that is not met.
func (a *app) examine(ctx context.Context, host sshure.Host, options doctor.Options) (*checkup, error) {
	options, err := a.withInventoryNeeds(host, options)
	if err != nil {
		return nil, err
	}
	r, err := doctor.Check(ctx, a.client, host, options)
	if r.Target == nil {
		return nil, err
	}
	settings := r.Target.Settings
	c := &checkup{
		User: settings.User, Address: settings.HostName, Port: settings.Port, Server: r.Info.ServerVersion,
		Credential: report.Attempts([]sshure.Attempt{r.Info.Credential})[0], Attempts: report.Attempts(r.Info.Attempts), Needs: []needResult{}, report: r,
	}
	if r.Info.HostKey != nil {
		c.HostKey = pubkey.Fingerprint(r.Info.HostKey)
	}
	var first error
	for _, f := range r.Needs {
		c.Needs = append(c.Needs, needResult{f.Need.String(), f.Err == nil, f.Detail, report.ReasonOf(f.Err)})
		first = cmp.Or(first, f.Err)
	}
	return c, first
}

// withInventoryNeeds adds what the inventory says that host is for: a node of
// RKE's cluster.yml needs its Docker socket, which is also where docker looks.
func (a *app) withInventoryNeeds(host sshure.Host, options doctor.Options) (doctor.Options, error) {
	if a.inventory == nil {
		return options, nil
	}
	node, ok := a.inventory.RKE(host.Name)
	if !ok {
		return options, nil
	}
	kind := "socket:"
	needs := slices.DeleteFunc(slices.Clone(options.Needs), func(n doctor.Need) bool { return n.String() == "docker" })
	if len(needs) < len(options.Needs) {
		kind = "docker:"
	}
	need, err := doctor.ParseNeed(kind + node.DockerSocket)
	options.Needs = append(needs, need)
	return options, err
}

// text gives a host of a fleet one line, and a single host the whole story.
func (c *checkup) text(whole bool, out *report.Stream) string {
	var lines []string
	failed := slices.IndexFunc(c.Needs, func(n needResult) bool { return !n.OK })
	if failed < 0 {
		route := sshconfig.Target{User: c.User, Host: c.Address, Port: c.Port}
		lines = append(lines, strings.TrimSpace(route.String()+"  "+strings.TrimPrefix(c.Server, "SSH-2.0-")))
		if !whole {
			return lines[0]
		}
		tried := slices.DeleteFunc(slices.Clone(c.report.Info.Attempts), func(a sshure.Attempt) bool { return a.Outcome == sshure.NotTried })
		if len(tried) > 0 {
			lines = append(lines, strings.TrimRight(out.AttemptTable(tried), "\n"))
		}
		if why := c.report.Info.SystemSSH; why != "" {
			lines = append(lines, "through the system's ssh: "+why)
		}
	}
	for i, n := range c.Needs {
		switch {
		case n.OK && whole:
			lines = append(lines, strings.TrimSpace("✓ "+n.Need+"  "+n.Detail))
		case !n.OK && i != failed: // The first failure is the host's headline.
			lines = append(lines, fmt.Sprintf("✗ %s  %s", n.Need, n.Message))
			if n.Fix != "" {
				lines = append(lines, "  fix: "+n.Fix)
			}
		}
	}
	return strings.Join(lines, "\n")
}
