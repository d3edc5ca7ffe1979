package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/access"
	"github.com/sshure/sshure/cmd/sshure/internal/report"
	"github.com/sshure/sshure/nixos"
	"github.com/sshure/sshure/sshconfig"
)

// maxUpload bounds a secret or a snippet, which is held in memory.
const maxUpload = 64 << 20

func nixosCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "nixos",
		Short:   "Deploy NixOS systems that cannot lock you out",
		Example: "  sshure nixos deploy web1 web2 --flake .",
	}
	module := &cobra.Command{
		Use:     "module",
		Short:   "Print a NixOS module for hosts that take only declared keys",
		Example: "  sshure nixos module >sshure.nix",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := io.WriteString(a.screen.Stdout, nixos.Module)
			return err
		},
	}
	cmd.AddCommand(nixosDeployCommand(a), nixosRollbackCommand(a), nixosImportCommand(a), takesDryRun(module))
	return cmd
}

// nixosFlags are the flags that deploy and rollback share.
type nixosFlags struct {
	nixos.Options
	secrets []string
	actions map[string]nixos.Action // by the flag that asks for each
}

func (f *nixosFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	f.actions = map[string]nixos.Action{}
	f.addAction(cmd, "test", nixos.Test, "activate, but leave the profile and the boot default alone")
	f.addAction(cmd, "boot", nixos.Boot, "only make it the boot default; that boot is not guarded")
	f.addAction(cmd, "force-reboot", nixos.Reboot, "boot it once, and keep it if a login works")
	f.addAction(cmd, "dry-activate", nixos.DryActivate, "show what activating would do, and change nothing")
	flags.BoolVar(&f.AllowReboot, "allow-reboot", false, "reboot if the system cannot be activated without")
	flags.BoolVar(&f.NoAdopt, "no-adopt", false, "do not give the host a managed key first")
	flags.StringArrayVar(&f.secrets, "secret", nil, "put a local file under /run/keys, as `NAME=FILE` (repeats)")
	guardFlags(flags, &f.Within, &f.Limit, &f.NewPort, &f.NewAddress)
}

func (f *nixosFlags) addAction(cmd *cobra.Command, flag string, action nixos.Action, usage string) {
	f.actions[flag] = action
	cmd.Flags().Bool(flag, false, usage)
}

// parse completes the options from the flags.
func (f *nixosFlags) parse(a *app, cmd *cobra.Command) error {
	chosen := ""
	for flag, action := range f.actions {
		if set, _ := cmd.Flags().GetBool(flag); set && chosen != "" {
			return badUsage("--%s and --%s exclude each other", min(flag, chosen), max(flag, chosen))
		} else if set {
			chosen, f.Action = flag, action
		}
	}
	f.Sudo, f.DryRun, f.Secrets = a.sudo, a.dryRun, map[string][]byte{}
	for _, secret := range f.secrets {
		name, path, _ := strings.Cut(secret, "=")
		if _, again := f.Secrets[name]; again || path == "" {
			return badUsage("--secret takes NAME=FILE, once for each NAME")
		}
		content, err := readUpload(path, nil)
		if err != nil {
			return badInput(err)
		}
		f.Secrets[name] = content
	}
	if err := f.Validate(); err != nil {
		return badInput(err)
	}
	return checkChange(cmd, access.Change{Apply: access.Line(":"), Within: f.Within, Limit: f.Limit, NewPort: f.NewPort})
}

// readUpload returns a file byte for byte. Given a stdin, "-" stands for that.
func readUpload(path string, stdin io.Reader) ([]byte, error) {
	from := stdin
	if path != "-" || stdin == nil {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		from = file
	}
	content, err := io.ReadAll(io.LimitReader(from, maxUpload+1))
	if len(content) > maxUpload {
		return nil, fmt.Errorf("%s: larger than the limit of 64 MiB", path)
	}
	return content, err
}

// run does work on each host, with its progress shown.
func (f *nixosFlags) run(ctx context.Context, a *app, hosts []sshure.Host, work func(context.Context, *sshure.Conn, nixos.Options) (nixos.Result, error)) error {
	if f.NewAddress != "" && len(hosts) > 1 {
		return badUsage("--new-address takes one host")
	}
	if err := a.askHostKeys(ctx, hosts); err != nil {
		return err
	}
	var sent atomic.Int64
	view := report.View[nixos.Result]{
		Text:     func(r nixos.Result) string { return describeDeploy(r, a.dryRun) },
		Warnings: func(r nixos.Result) []string { return r.Warnings },
		Progress: func() string { return fmt.Sprintf("%d MiB copied", sent.Load()>>20) },
	}
	return eachChange(ctx, a, hosts, view, func(ctx context.Context, conn *sshure.Conn) (nixos.Result, error) {
		options := f.Options
		options.Progress, options.Sent = a.steps(conn.Host(), len(hosts)), func(n int) { sent.Add(int64(n)) }
		return work(ctx, conn, options)
	})
}

func describeDeploy(r nixos.Result, dryRun bool) string {
	summary := fmt.Sprintf("%s: %s", r.Action, r.Path)
	if r.Path == r.Previous && r.Action != nixos.Reboot && !r.Changed {
		summary = "already running " + r.Path
	} else if r.Action == nixos.DryActivate {
		summary = "nothing changed: " + r.Path
	} else if dryRun {
		summary = "would " + summary
	}
	if r.Paths > 0 {
		summary += fmt.Sprintf(" (new paths: %d, %.1f MiB)", r.Paths, float64(r.Bytes)/(1<<20))
	}
	return strings.TrimSpace(summary + "\n" + r.Output)
}

func nixosDeployCommand(a *app) *cobra.Command {
	var f nixosFlags
	var flake, path string
	cmd := &cobra.Command{
		Use:   "deploy HOST... (--flake REF | --system PATH)",
		Short: "Build, copy and activate a system, and keep it if a new login works",
		Long: `Build each host's system, copy what the host lacks, and activate it under a
guard. It becomes the boot default only after a new login has worked. A failed
activation, or a system that shuts you out, is undone by the host itself.

With --flake, a host's name picks its entry of nixosConfigurations, unless REF
names one as in .#web.`,
		Example: `  sshure nixos deploy web1 web2 --flake . --batch 1
  sshure nixos deploy admin@db --sudo --system ./result --force-reboot --secret pg=secrets/pg`,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			if (flake == "") == (path == "") {
				return badUsage("give either --flake or --system")
			}
			if err := f.parse(a, cmd); err != nil {
				return err
			}
			hosts, err := a.selectHosts(ctx, args)
			if err != nil {
				return err
			}
			systems, err := buildSystems(ctx, a, hosts, flake, path)
			if err != nil {
				return badInput(err)
			}
			if buildOnly, _ := cmd.Flags().GetBool("build-only"); buildOnly {
				view := report.View[nixos.Result]{Text: func(r nixos.Result) string { return r.Path }}
				return eachHost(ctx, a, hosts, view, func(_ context.Context, host sshure.Host) (nixos.Result, error) {
					return nixos.Result{Action: "build-only", Path: systems[host.Name].Path}, nil
				})
			}
			return f.run(ctx, a, hosts, func(ctx context.Context, conn *sshure.Conn, options nixos.Options) (nixos.Result, error) {
				return nixos.Deploy(ctx, conn, systems[conn.Host().Name], options)
			})
		},
	}
	cmd.Flags().StringVar(&flake, "flake", "", "build the system from the flake `REF`")
	cmd.Flags().StringVar(&path, "system", "", "deploy the built system at `PATH`")
	f.addTo(cmd)
	f.addAction(cmd, "build-only", "", "stop after the build")
	f.addAction(cmd, "copy-only", nixos.CopyOnly, "stop after the copy")
	return takesDryRun(cmd)
}

// maxBuilds is the number of builds at once. Nix evaluates a system on one
// processor, and may take a gigabyte for it.
const maxBuilds = 4

// buildSystems returns each host's system, by the host's name.
func buildSystems(ctx context.Context, a *app, hosts []sshure.Host, flake, path string) (map[string]*nixos.System, error) {
	build := func(ctx context.Context, host sshure.Host) (*nixos.System, error) {
		if path != "" {
			return nixos.Open(ctx, path)
		}
		name := host.Name
		if target, err := sshconfig.ParseTarget(name); err == nil {
			name = target.Host
		}
		a.screen.Stderr.Linef("%s: building", host.Name)
		return nixos.Build(ctx, flake, name, a.screen.Stderr)
	}
	// The first goes alone: it locks the flake, and fetches and builds what all share.
	first, err := build(ctx, hosts[0])
	if err != nil {
		return nil, err
	}
	if _, entry, _ := strings.Cut(flake, "#"); path != "" || entry != "" {
		build = func(context.Context, sshure.Host) (*nixos.System, error) { return first, nil }
	}
	systems := map[string]*nixos.System{hosts[0].Name: first}
	pace := sshure.Pace{Parallel: min(runtime.NumCPU(), maxBuilds, cmp.Or(a.client.Pace.Parallel, maxBuilds))}
	for built := range sshure.EachHost(ctx, pace, hosts[1:], build) {
		if built.Err != nil {
			return nil, built.Err
		}
		systems[built.Host.Name] = built.Value
	}
	return systems, nil
}

func nixosRollbackCommand(a *app) *cobra.Command {
	var f nixosFlags
	cmd := &cobra.Command{
		Use:   "rollback HOST...",
		Short: "Go back one generation, and stay there if a new login works",
		Long: `Activate the generation before the present one, under the same checks and guard
as a deploy. After a deploy with --test, go back to the profile's system.`,
		Example: "  sshure nixos rollback web1",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.parse(a, cmd); err != nil {
				return err
			}
			hosts, err := a.selectHosts(cmd.Context(), args)
			if err != nil {
				return err
			}
			return f.run(cmd.Context(), a, hosts, nixos.Rollback)
		},
	}
	f.addTo(cmd)
	return takesDryRun(cmd)
}
