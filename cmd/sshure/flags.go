package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/sshconfig"
)

// flags are those that every verb but ssh takes.
type flags struct {
	configFile string
	// options holds -o, -i, -l, -p and -J in the order given: as in ssh, the
	// first value wins.
	options      []string
	identities   []string // -i again, to warn of a file that is not there
	verbose      bool
	inventories  []string
	acceptNew    bool
	passwordFile string
	sudo         bool
	parallel     int
	timeout      time.Duration
	batch        int
	maxFailures  int
	yes          bool
	state        string
	json         bool
	dryRun       bool
}

var errEmpty = errors.New("it is empty")

func (f *flags) register(root *cobra.Command) {
	set := root.PersistentFlags()
	set.SortFlags = false
	option := func(keyword sshconfig.Keyword) func(string) error {
		return func(value string) error {
			if value == "" {
				return errEmpty
			}
			if keyword == sshconfig.IdentityFile {
				f.identities = append(f.identities, value)
			}
			if keyword != "" {
				value = sshconfig.Option(keyword, value)
			}
			f.options = append(f.options, value)
			return nil
		}
	}
	set.StringVarP(&f.configFile, "config", "F", "", "read `FILE` in place of the usual ssh_config")
	set.FuncP("option", "o", "an ssh_config `LINE`, as in ssh", option(""))
	set.FuncP("identity", "i", "offer the key in `FILE`", option(sshconfig.IdentityFile))
	set.FuncP("login", "l", "log in as `USER`", option(sshconfig.User))
	set.FuncP("port", "p", "connect to `PORT`", option(sshconfig.Port))
	set.FuncP("jump", "J", "connect through jump `HOSTS`", option(sshconfig.ProxyJump))
	set.BoolVarP(&f.verbose, "verbose", "v", false, "describe each step of each login")
	set.StringArrayVar(&f.inventories, "inventory", nil, "take hosts from `FILE`; may repeat")
	set.BoolVar(&f.acceptNew, "accept-new", false, "record unknown host keys; refuse changed ones")
	set.StringVar(&f.passwordFile, "password-file", "", "try the password in `FILE` after keys")
	set.BoolVar(&f.sudo, "sudo", false, "act as root")
	set.IntVar(&f.parallel, "parallel", 0, "work on `N` hosts at once (default 128)")
	set.DurationVar(&f.timeout, "timeout", 0, "give each host `TIME` (default: 30s to log in)")
	set.IntVar(&f.batch, "batch", 0, "roll through the hosts `N` at a time")
	set.IntVar(&f.maxFailures, "max-failures", 0, "start no more hosts once `N` have failed")
	set.BoolVar(&f.yes, "yes", false, "answer yes, except about a host key")
	set.StringVar(&f.state, "state", "", "keep managed keys in `DIR`, or vault://MOUNT/PATH")
	set.BoolVar(&f.json, "json", false, "print one JSON object per host")
	set.BoolVar(&f.dryRun, "dry-run", false, "say what would happen, and change nothing")
}

// refuseEmpty finds a flag whose value is empty, as after an unset variable in a
// script. Taken as not given, --script "" would run its arguments as the command.
func refuseEmpty(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if f.Value.Type() == "string" && f.Value.String() == "" {
			err = badUsage("--%s: %w", f.Name, errEmpty)
		}
	})
	return err
}

func (f *flags) pace(cmd *cobra.Command) (sshure.Pace, error) {
	pace := sshure.Pace{Parallel: f.parallel, Batch: f.batch, Timeout: f.timeout}
	given := cmd.Flags().Changed
	switch {
	case given("parallel") && f.parallel < 1:
		return pace, fmt.Errorf("--parallel %d: want 1 or more", f.parallel)
	case given("batch") && f.batch < 1:
		return pace, fmt.Errorf("--batch %d: want 1 or more", f.batch)
	case f.maxFailures < 0:
		return pace, fmt.Errorf("--max-failures %d: want 0 or more", f.maxFailures)
	case f.timeout < 0:
		return pace, fmt.Errorf("--timeout %s: want a time such as 30s", f.timeout)
	}
	if given("max-failures") {
		pace.MaxFailures = max(f.maxFailures, 1)
	}
	return pace, nil
}

const dryRunAnnotation = "dry-run"

// takesDryRun marks a verb that honours --dry-run, or never changes anything.
// Any other verb refuses the flag, so that none ignores it and goes ahead.
func takesDryRun(cmd *cobra.Command) *cobra.Command {
	cmd.Annotations = map[string]string{dryRunAnnotation: "yes"}
	return cmd
}

// splitAtDash returns the arguments before and after "--".
func splitAtDash(cmd *cobra.Command, args []string) (hosts, rest []string) {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		return args[:dash], args[dash:]
	}
	return args, nil
}
