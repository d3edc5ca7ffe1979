package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/cmd/sshure/internal/report"
	"github.com/sshure/sshure/sshconfig"
)

func configCommand(a *app) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "config HOST...",
		Short: "Show the settings in force, each with its file and line",
		Long: `Show what the flags, the inventory, saved state and ssh_config have set for each
host, with tokens expanded, and where each value comes from. No host is contacted.`,
		Example: `  sshure config web1
  sshure config --all --json web1`,
		RunE: func(cmd *cobra.Command, args []string) error {
			hosts, err := a.selectHosts(cmd.Context(), a.orAll(args))
			if err != nil {
				return err
			}
			view := report.View[hostSettings]{Text: hostSettings.text}
			return eachHost(cmd.Context(), a, hosts, view, func(ctx context.Context, host sshure.Host) (hostSettings, error) {
				target, err := a.client.Resolve(ctx, host)
				if err != nil {
					return hostSettings{}, err
				}
				return listSettings(target.Settings, all), nil
			})
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "show the defaults too")
	return takesDryRun(cmd)
}

type hostSettings struct {
	Settings []setting `json:"settings"`
	login    sshconfig.Target
}

// A setting has a File and a Line if its Origin is a file.
type setting struct {
	Keyword sshconfig.Keyword `json:"keyword"`
	Value   string            `json:"value"`
	Origin  string            `json:"origin"`
	File    string            `json:"file,omitempty"`
	Line    int               `json:"line,omitempty"`
}

func listSettings(s *sshconfig.Settings, all bool) hostSettings {
	list := hostSettings{login: sshconfig.Target{User: s.User, Host: s.HostName, Port: s.Port}}
	for _, k := range sshconfig.Keywords() {
		values := []sshconfig.Value{{Text: s.Get(k), Origin: s.Origin(k)}}
		if k.AddsUp() && values[0].Text != "" {
			values = s.Values(k)
		}
		always := k == sshconfig.User || k == sshconfig.HostName || k == sshconfig.Port
		for _, v := range values {
			if v.Origin.File == "" && (v.Text == "" || !all && !always) {
				continue
			}
			row := setting{Keyword: k, Value: v.Text, Origin: v.Origin.String(), Line: v.Origin.Line}
			if row.Value == "" {
				row.Value = "none"
			}
			if row.Line > 0 {
				row.File = v.Origin.File
			}
			list.Settings = append(list.Settings, row)
		}
	}
	return list
}

// text puts the value last, since a list of algorithms would push a column off the screen.
func (h hostSettings) text() string {
	var rows [][]string
	for _, s := range h.Settings {
		rows = append(rows, []string{s.Origin, fmt.Sprintf("%s %s", s.Keyword, s.Value)})
	}
	return h.login.String() + columns(rows)
}
