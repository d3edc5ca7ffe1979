package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/access"
	"github.com/sshure/sshure/cmd/sshure/internal/report"
)

func guardCommand(a *app) *cobra.Command {
	var change access.Change
	var script, undo string
	cmd := &cobra.Command{
		Use:   "guard HOST... [-- CMD]",
		Short: "Make a change that the host undoes unless a new login works",
		Long: `Run CMD on each host, detached from the connection. The host undoes the change
by itself if CMD fails or hangs, or if no new login confirms it in time. That
holds when this computer dies, and when the host reboots or loses power.

sshd's configuration, the login's authorized keys and the firewall are put back
without being named. Give other files to --watch, and other work to --undo.

With no CMD, report how the host's latest guard ended.`,
		Example: `  sshure guard web1 --sudo -- 'echo PasswordAuthentication no >/etc/ssh/sshd_config.d/10-keys.conf'
  sshure guard web1 --sudo --new-port 2222 --script move-sshd.sh
  sshure guard gw --sudo --watch /etc/network --undo 'ifreload -a' --check 'ping -c1 10.0.0.1' --script net.sh
  sshure guard web1`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			names, words := splitAtDash(cmd, args)
			change.Apply, change.Undo = access.Line(strings.TrimSpace(strings.Join(words, " "))), access.Line(undo)
			change.Sudo, change.DryRun = a.sudo, a.dryRun
			if script != "" {
				change.Apply.Args = words
				if change.Apply.Script, err = readScript(script); err != nil {
					return err
				}
			}
			describesChange := cmd.ArgsLenAtDash() >= 0
			cmd.LocalNonPersistentFlags().VisitAll(func(f *pflag.Flag) { describesChange = describesChange || f.Changed })
			if describesChange {
				if change.Apply.Script == "" {
					return badUsage("no command: give it after --, or use --script")
				}
				if err := checkChange(cmd, change); err != nil {
					return err
				}
			}
			hosts, err := a.hosts(cmd.Context(), names)
			if err != nil {
				return err
			}
			if change.NewAddress != "" && len(hosts) > 1 {
				return badUsage("--new-address takes one host")
			}
			view := report.View[access.Outcome]{Text: describeGuard, Warnings: func(o access.Outcome) []string { return o.Warnings }}
			err = eachChange(cmd.Context(), a, hosts, view, func(ctx context.Context, conn *sshure.Conn) (access.Outcome, error) {
				if !describesChange {
					return access.Verdict(ctx, conn, a.sudo)
				}
				change := change
				change.Progress = a.steps(conn.Host(), len(hosts))
				return access.Guard(ctx, conn, change)
			})
			if err == nil && (change.NewPort != 0 || change.NewAddress != "") {
				a.suggestInclude("the new route")
			}
			return err
		},
	}
	flags := cmd.Flags()
	guardFlags(flags, &change.Within, &change.Limit, &change.NewPort, &change.NewAddress)
	flags.StringVar(&script, "script", "", "run the local `FILE`, with what follows -- as its arguments")
	flags.StringArrayVar(&change.Watch, "watch", nil, "put the file or folder `PATH` back too (repeats)")
	flags.StringVar(&undo, "undo", "", "run `CMD` in a rollback, after the files are back")
	flags.StringVar(&change.Check, "check", "", "keep the change only if `CMD` succeeds over the new login")
	flags.BoolVar(&change.Reboot, "reboot", false, "reboot after the change, and confirm it on the new boot")
	return takesDryRun(cmd)
}

// guardFlags adds the flags of every verb that makes a guarded change.
func guardFlags(flags *pflag.FlagSet, within, limit *time.Duration, port *int, address *string) {
	flags.DurationVar(within, "within", access.DefaultWithin, "the `TIME` that the host waits for a new login")
	flags.DurationVar(limit, "limit", 0, "undo a change that runs longer than `TIME` (default ten times --within)")
	flags.IntVar(port, "new-port", 0, "the change moves sshd to port `N`")
	flags.StringVar(address, "new-address", "", "the change moves the host to address `A`")
}

// checkChange also refuses the zeros that the library would take for defaults.
func checkChange(cmd *cobra.Command, change access.Change) error {
	err := change.Validate()
	if change.Within == 0 || change.Limit == 0 && cmd.Flags().Changed("limit") {
		err = errors.New("--within and --limit take at least a second")
	} else if change.NewPort == 0 && cmd.Flags().Changed("new-port") {
		err = errors.New("0 is not a port")
	}
	if err != nil {
		return badInput(err)
	}
	return nil
}

// eachChange is like [each], but takes a bastion after the hosts behind it.
func eachChange[T any](ctx context.Context, a *app, hosts []sshure.Host, view report.View[T], work func(context.Context, *sshure.Conn) (T, error)) error {
	type warned struct {
		value    T
		warnings []string // of the login
	}
	results := access.Each(ctx, a.client, hosts, func(ctx context.Context, host sshure.Host) (warned, error) {
		conn, err := a.client.LoginHost(ctx, host)
		if err != nil {
			return warned{}, err
		}
		defer conn.Close()
		value, err := work(ctx, conn)
		return warned{value, conn.Info().Warnings}, err
	})
	return show(a, len(hosts), view, func(yield func(sshure.Result[T]) bool) {
		for r := range results {
			if !yield(sshure.Result[T]{Host: r.Host, Index: r.Index, Value: r.Value.value, Err: r.Err, Warnings: r.Value.warnings, Took: r.Took}) {
				return
			}
		}
	})
}

// steps returns a function that shows a host's progress, if there is room for it.
func (a *app) steps(host sshure.Host, hosts int) func(string) {
	if a.json || hosts > 8 {
		return nil
	}
	return func(step string) { a.screen.Stderr.Linef("%s: %s", host.Name, step) }
}

func describeGuard(o access.Outcome) string {
	if o.ID == "" {
		return "would run the change, and watch:\n" + strings.Join(o.Watched, "\n")
	}
	summary := fmt.Sprintf("guard %s, protection: %s", o.ID, o.Protection)
	if o.Committed {
		summary = "committed (" + summary + ")"
	}
	lines := []string{summary}
	for _, output := range []string{o.Stdout, o.Stderr} {
		if output = strings.TrimRight(output, "\n"); output != "" {
			lines = append(lines, output)
		}
	}
	return strings.Join(lines, "\n")
}
