package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/cmd/sshure/internal/report"
	"github.com/sshure/sshure/cmd/sshure/internal/spool"
)

func runCommand(a *app) *cobra.Command {
	r := runner{app: a}
	cmd := &cobra.Command{
		Use:   "run HOST... -- CMD",
		Short: "Run a command on hosts",
		Long: `Run CMD on each host. Its words are joined with spaces and read by the login
shell, as with ssh. Every host gets all of stdin, unless that is a terminal.

Lines appear as they come, each under its host's name. The output of a single
host goes to a pipe or a file unchanged. Ctrl-C stops the remote commands.`,
		Example: `  sshure run 'web[01-20]' --fold -- uname -r
  sshure run db -- pg_dump app >app.sql
  sshure run --inventory hosts.yml web --sudo --batch 5 --script up.sh -- v2`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var names []string
			names, r.words = splitAtDash(cmd, args)
			if r.scriptFile != "" {
				r.script, err = readScript(r.scriptFile)
			} else if strings.TrimSpace(strings.Join(r.words, "")) == "" {
				err = badUsage("no command: give it after --, or use --script")
			}
			if err != nil {
				return err
			}
			if r.targets, err = a.hosts(cmd.Context(), names); err != nil {
				return err
			}
			return r.run(cmd.Context())
		},
	}
	cmd.Flags().StringVar(&r.scriptFile, "script", "", "run the local `FILE`, with what follows -- as its arguments")
	cmd.Flags().BoolVar(&r.fold, "fold", false, "show identical output once, at the end")
	cmd.Flags().BoolVarP(&r.noStdin, "no-stdin", "n", false, "leave stdin unread, as ssh -n does")
	return takesDryRun(cmd)
}

type runner struct {
	*app
	scriptFile, script string
	fold, noStdin      bool
	words              []string
	targets            []sshure.Host
	// input gives each host its stdin.
	input func() io.Reader
}

// ran is how a command ended. It has no ExitCode unless it exited.
type ran struct {
	ExitCode *int   `json:"exit_code,omitempty"`
	Signal   string `json:"signal,omitempty"`
	// kept is the output, where it is not shown as it comes.
	kept *keptOutput
}

type keptOutput struct{ stdout, stderr spool.Buffer }

func (r *runner) run(ctx context.Context) error {
	if r.dryRun {
		return r.rehearse(ctx)
	}
	r.input = r.shareStdin()
	var folded fold
	var foldErr error
	view := report.View[ran]{
		Aside: true,
		Members: func(w io.Writer, v ran) error {
			return cmp.Or(report.BytesMember(w, "stdout", v.kept.stdout.Reader()), report.BytesMember(w, "stderr", v.kept.stderr.Reader()))
		},
		Done: func() { foldErr = cmp.Or(foldErr, folded.show(r.screen, r.targets)) },
	}
	err := show(r.app, len(r.targets), view, func(yield func(sshure.Result[ran]) bool) {
		for result := range sshure.Each(ctx, r.client, r.targets, r.runOn) {
			more := yield(result)
			if kept := result.Value.kept; kept != nil {
				if !r.json {
					foldErr = cmp.Or(foldErr, folded.add(result.Index, kept))
				}
				kept.stdout.Close()
				kept.stderr.Close()
			}
			if !more {
				return
			}
		}
	})
	return cmp.Or(foldErr, err)
}

func (r *runner) runOn(ctx context.Context, conn *sshure.Conn) (result ran, err error) {
	var cmd *sshure.Cmd
	if r.script != "" {
		cmd = conn.Shell(ctx, r.script, r.words...)
		cmd.Secret = true
	} else {
		cmd = conn.Line(ctx, strings.Join(r.words, " "))
	}
	cmd.Sudo, cmd.Stdin = r.sudo, r.input()
	if r.json || r.fold {
		result.kept = new(keptOutput)
		cmd.Stdout, cmd.Stderr = &result.kept.stdout, &result.kept.stderr
	} else {
		var endOut, endErr func() error
		cmd.Stdout, endOut = r.stream(r.screen.Stdout, conn.Host())
		cmd.Stderr, endErr = r.stream(r.screen.Stderr, conn.Host())
		defer func() { err = cmp.Or(err, endOut(), endErr()) }()
	}

	err = cmd.Run()
	switch exit, exited := errors.AsType[*sshure.ExitError](err); {
	case err == nil:
		result.ExitCode = new(0)
	case exited && exit.Signal != "":
		result.Signal = exit.Signal
	case exited:
		result.ExitCode = &exit.Code
	}
	return result, err
}

// stream returns where host's output goes as it comes.
func (r *runner) stream(to *report.Stream, host sshure.Host) (w io.Writer, end func() error) {
	label := host.Name
	if len(r.targets) == 1 {
		if !to.IsTerminal() {
			return to, func() error { return nil }
		}
		label = ""
	}
	output := to.Output(label)
	return output, output.Close
}

func (r *runner) shareStdin() func() io.Reader {
	switch {
	case r.noStdin || !carriesInput(r.stdin):
		return func() io.Reader { return nil }
	case len(r.targets) == 1:
		return func() io.Reader { return r.stdin }
	}
	return spool.Replay(r.stdin)
}

// carriesInput is false for a terminal, which is kept for our own questions, and
// for the null device.
func carriesInput(stdin io.Reader) bool {
	file, ok := stdin.(*os.File)
	if !ok {
		return stdin != nil
	}
	info, err := file.Stat()
	null, _ := os.Stat(os.DevNull)
	return err == nil && !os.SameFile(info, null) && !term.IsTerminal(int(file.Fd()))
}

// rehearse proves that a command can run on each host, and names the real one.
func (r *runner) rehearse(ctx context.Context) error {
	type plan struct {
		DryRun  bool   `json:"dry_run"`
		Command string `json:"command"`
	}
	command := strings.TrimSpace(r.scriptFile + " " + strings.Join(r.words, " "))
	view := report.View[plan]{Text: func(p plan) string { return "would run: " + p.Command }}
	return each(ctx, r.app, r.targets, view, func(ctx context.Context, conn *sshure.Conn) (plan, error) {
		probe := conn.Shell(ctx, ":")
		probe.Sudo = r.sudo
		if err := probe.Run(); err != nil {
			return plan{}, err
		}
		return plan{DryRun: true, Command: command}, nil
	})
}
