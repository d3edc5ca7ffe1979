package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/access"
	"github.com/sshure/sshure/cmd/sshure/internal/report"
	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/keyring"
)

func keysCommand(a *app) *cobra.Command {
	return takesDryRun(&cobra.Command{
		Use:   "keys [HOST...]",
		Short: "List managed keys, or who can log in to hosts",
		Long: `Without a HOST, list the managed keys and any unfinished work; no host is
contacted. With hosts, also list the keys that can log in to the login's account
there, or with --sudo to every account.`,
		Example: `  sshure keys
  sshure keys --inventory hosts.yml --sudo --json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			if args = a.orAll(args); len(args) == 0 {
				records, err := a.client.Keyring.Records(ctx)
				if err != nil {
					return err
				}
				return showRecords(a, records)
			}
			hosts, err := a.hosts(ctx, args)
			if err != nil {
				return err
			}
			return each(ctx, a, hosts, report.View[hostKeys]{Text: hostKeys.text}, func(ctx context.Context, conn *sshure.Conn) (hostKeys, error) {
				record, err := a.client.Keyring.Get(ctx, conn.Target().Ref)
				if err != nil {
					return hostKeys{}, err
				}
				audit, err := access.Who(ctx, conn, a.sudo)
				return hostKeys{summarize(record, conn.Host().Name), audit}, err
			})
		},
	})
}

// managed is what the state holds for one host.
type managed struct {
	User       string       `json:"user"`
	HostName   string       `json:"hostname"`
	Port       int          `json:"port"`
	Keys       []managedKey `json:"keys"`
	Bootstrap  string       `json:"bootstrap,omitempty"` // until it is retired
	Unfinished []string     `json:"unfinished,omitempty"`
}

type managedKey struct {
	Fingerprint string            `json:"fingerprint"`
	State       keyring.KeyState  `json:"state"`
	Created     time.Time         `json:"created"`
	PublicKey   keyring.PublicKey `json:"public_key"`
	PrivateKey  string            `json:"private_key"` // its path or URL
}

func summarize(r *keyring.Record, name string) managed {
	m := managed{User: r.User, HostName: r.HostName, Port: r.Port, Keys: []managedKey{}, Unfinished: access.Unfinished(r, name)}
	for _, key := range append(r.Live(), r.In(keyring.Archived)...) {
		m.Keys = append(m.Keys, managedKey{key.Public.Fingerprint(), key.State, key.Created, key.Public, key.Source()})
	}
	if b := r.Bootstrap; b != nil && b.State != keyring.Archived {
		m.Bootstrap = cmp.Or(b.Public.Fingerprint(), b.Kind)
	}
	return m
}

func showRecords(a *app, records []*keyring.Record) error {
	var results []sshure.Result[managed]
	for _, r := range records {
		if name := r.Ref().Name; len(r.Keys) > 0 || len(r.Routes) > 0 || r.Guard != nil {
			results = append(results, sshure.Result[managed]{Host: sshure.Host{Name: name}, Index: len(results), Value: summarize(r, name)})
		}
	}
	if len(results) == 0 {
		a.screen.Stderr.Linef("no managed keys in %s; sshure adopt HOST makes one", a.client.Keyring)
		return nil
	}
	return show(a, len(results), report.View[managed]{Text: managed.text}, slices.Values(results))
}

func (m managed) text() string {
	rows, archived := [][]string{}, 0
	for _, key := range m.Keys {
		if key.State == keyring.Archived {
			archived++
			continue
		}
		rows = append(rows, []string{string(key.State), key.Fingerprint, key.Created.Local().Format(time.DateOnly), key.PrivateKey})
	}
	if m.Bootstrap != "" {
		rows = append(rows, []string{"bootstrap", m.Bootstrap, "not retired"})
	}
	heading := (&keyring.Record{User: m.User, HostName: m.HostName, Port: m.Port}).String()
	if archived > 0 {
		heading += fmt.Sprintf(" (%d archived)", archived)
	}
	return heading + columns(rows) + labelled("unfinished", m.Unfinished)
}

// hostKeys adds what the host itself lets in.
type hostKeys struct {
	managed
	access.Audit
}

func (h hostKeys) text() string {
	var rows [][]string
	for _, g := range h.Grants {
		rows = append(rows, []string{g.User, g.Fingerprint, g.Role, fmt.Sprintf("%s:%d", g.File, g.Line), strings.TrimSpace(g.Comment + " " + strings.Join(g.Options, ","))})
	}
	return fmt.Sprintf("authorized keys: %d", len(rows)) + columns(rows) + labelled("also", h.Others) + labelled("unfinished", h.Unfinished)
}

func labelled(label string, lines []string) string {
	var text strings.Builder
	for _, line := range lines {
		fmt.Fprintf(&text, "\n%s: %s", label, escape.Line(line))
	}
	return text.String()
}
