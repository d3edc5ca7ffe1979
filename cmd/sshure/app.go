package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"runtime/debug"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/cmd/sshure/internal/prompt"
	"github.com/sshure/sshure/cmd/sshure/internal/report"
	"github.com/sshure/sshure/internal/textfile"
	"github.com/sshure/sshure/inventory"
	"github.com/sshure/sshure/keyring/vault"
	"github.com/sshure/sshure/proxmox"
)

// An app is one run of the program: what every verb shares.
type app struct {
	flags
	args []string
	// parsed is set once cobra has found no fault in args.
	parsed bool
	// client is built from the flags before a verb runs, and closed after it.
	client *sshure.Client
	screen *report.Screen
	// inventory is set once hosts have been chosen with --inventory.
	inventory *inventory.Inventory
	// proxmox is set with it, if a cluster is among its sources.
	proxmox *proxmox.Cluster

	stdin          io.Reader
	stdout, stderr io.Writer

	// password is the value of SSHURE_PASSWORD.
	password string

	asker prompt.Asker
	// keysDeclined is set once the user has said no to the unknown host keys.
	keysDeclined atomic.Bool

	interrupt context.CancelCauseFunc
	// local is the local command while it runs.
	local atomic.Pointer[os.Process]
}

func newApp(stdin io.Reader, stdout, stderr io.Writer) *app {
	a := &app{stdin: stdin, stdout: stdout, stderr: stderr, screen: report.New(stdout, stderr)}
	// No child inherits it: not a ProxyCommand, not a Match exec, not a local command.
	a.password = os.Getenv("SSHURE_PASSWORD")
	os.Unsetenv("SSHURE_PASSWORD")
	return a
}

// execute runs the verb in args and returns the exit status.
func (a *app) execute(ctx context.Context, args []string) int {
	ctx, a.interrupt = context.WithCancelCause(ctx)
	defer a.interrupt(nil)
	defer a.handleSignals()()

	a.args = args
	root := a.rootCommand()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	return a.exit(cmd, cmp.Or(a.screen.Err(), err))
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "sshure",
		Short: "SSH for provisioning: logs in, says why not, and never locks you out",
		Long: `sshure logs in wherever ssh does. When it cannot, it names the hop, the cause
and the fix. It hands over keys and makes risky changes without locking you out.

A HOST is what ssh takes, host:port, or a range such as web[01-20]. With
--inventory it is a name, group or glob in that file, or "all".

Exit status: 0 if every host is ok, 1 if any is not, 2 for bad usage or input.`,
		Example: `  sshure doctor web1
  sshure run 'web[01-20]' -- uptime`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.Flags().SortFlags = false
	a.register(root)
	_ = root.RegisterFlagCompletionFunc("jump", a.completeHosts) // It fails only for an unknown flag.
	for _, verb := range verbs {
		root.AddCommand(verb(a))
	}
	a.frame(root)
	// Left to cobra, these two answer a word that they don't know with help and success.
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Args = func(_ *cobra.Command, args []string) error {
		if topic, rest, _ := root.Find(args); len(rest) > 0 && topic.HasSubCommands() {
			return needVerb(topic, rest)
		}
		return nil
	}
	completion, _, _ := root.Find([]string{"completion"})
	completion.Args, completion.RunE = cobra.ArbitraryArgs, needVerb
	return root
}

// frame makes cmd and the verbs below it start and end alike.
func (a *app) frame(cmd *cobra.Command) {
	for _, verb := range cmd.Commands() {
		a.frame(verb)
	}
	run := cmd.RunE
	if run == nil {
		cmd.Args, cmd.RunE = cobra.ArbitraryArgs, needVerb
		return
	}
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = a.completeHosts
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if a.parsed = true; !cmd.DisableFlagParsing {
			if err := a.prepare(cmd); err != nil {
				return badInput(err)
			}
			defer a.client.Close()
		}
		return run(cmd, args)
	}
}

// prepare checks the common flags and builds the client. It touches no host.
func (a *app) prepare(cmd *cobra.Command) error {
	if a.dryRun && cmd.Annotations[dryRunAnnotation] == "" {
		return errors.New(cmd.CommandPath() + " has no --dry-run")
	}
	pace, err := a.pace(cmd)
	if err = cmp.Or(err, refuseEmpty(cmd)); err != nil {
		return err
	}
	for _, path := range a.identities {
		if _, err := os.Stat(path); err != nil && !strings.ContainsAny(path, "~%$:") { // Those may stand for something else.
			a.screen.Stderr.Linef("sshure: warning: -i: %v", err)
		}
	}
	a.client = &sshure.Client{
		ConfigFile:   a.configFile,
		Options:      a.options,
		AcceptNew:    a.acceptNew,
		Prompt:       a.prompt(),
		LoginTimeout: a.timeout,
		Pace:         pace,
	}
	if a.passwordFile != "" {
		if a.password, err = textfile.Secret(a.passwordFile); err != nil {
			return err
		}
		if a.password != strings.TrimSpace(a.password) {
			a.warn([]string{a.passwordFile + ":1: white space at the start or end counts as part of the password"})
		}
	}
	if a.password != "" {
		a.client.Password = sshure.Password(a.password)
	}
	a.screen.JSON = a.json
	if a.verbose {
		cmd.SetContext(sshure.WithTrace(cmd.Context(), a.screen.Trace()))
	}
	a.client.Keyring, err = vault.Open(a.state)
	return err
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(unknown)"
}
