package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/sshd"
	"github.com/sshure/sshure/sshconfig"
)

// DefaultWithin is the time that a new login has to confirm a [Change].
const DefaultWithin = time.Minute

// maxStep is the most text that a [Step] may hold.
const maxStep = 32 << 20

// A Step is a script that the host runs, with no input, in the login's home.
// The zero Step does nothing.
type Step struct {
	Script string // for /bin/sh
	Args   []string
}

// Line returns a Step that gives a command line to the account's shell, as ssh
// does. An empty line gives the zero Step.
func Line(line string) Step {
	if line == "" {
		return Step{}
	}
	return Step{Script: `exec "$SHELL" -c "$1"`, Args: []string{line}}
}

// A Change is work that could lock us out of a host. Only Apply is needed.
type Change struct {
	// Apply makes the change. It is undone at once if Apply fails.
	Apply Step
	// Watch lists files and folders to put back, besides sshd's configuration, the
	// login's authorized keys and the firewall. Each is absolute or starts with ~/.
	Watch []string
	// Undo runs in a rollback, after the files are back. It runs again if a reset
	// cuts it short, and may find Apply half done.
	Undo Step
	// Commit runs on the host once the change is confirmed, and again if a reset
	// cuts it short. If it fails, the change is undone after all.
	Commit Step

	// Check is a command line that must succeed over the new login. It is tried
	// every second until the window closes.
	Check string
	// Confirm is given the new login after Check. Its error undoes the change.
	Confirm func(context.Context, *sshure.Conn) error

	// Reboot restarts the host after Apply, and confirms the change on the new
	// boot. A rollback then restarts it once more.
	Reboot bool
	// Rebooted is given the first login of each new boot, also during a rollback.
	// Its error undoes a change that is still open.
	Rebooted func(context.Context, *sshure.Conn) error
	// Unaffected is asked after Undo if the host has booted since Apply. It spares
	// the host a further reboot by succeeding.
	Unaffected Step

	// NewPort and NewAddress say where sshd will be. The route is saved in the
	// keyring, and later logins use it.
	NewPort    int
	NewAddress string

	// Within is how long the host waits for the new login, from the end of Apply
	// or of the boot. The default is [DefaultWithin].
	Within time.Duration
	// Limit caps each step, and the boot. The default is ten times Within, and
	// for Apply no more than the context leaves.
	Limit time.Duration

	// Sudo runs the guard and the steps as root. A guard that is not root's
	// watches only what its account can write, and keeps the steps from using sudo.
	Sudo bool
	// DryRun finds what would be watched, and changes nothing.
	DryRun bool
	// Progress is told of each phase, in a few words.
	Progress func(phase string)
}

// Validate reports bad input. [Guard] calls it before it touches the host.
func (c Change) Validate() error {
	const year = 365 * 24 * time.Hour
	switch {
	case strings.TrimSpace(c.Apply.Script) == "":
		return errors.New("the change is empty")
	case c.Within != 0 && (c.Within < time.Second || c.Within > year):
		return fmt.Errorf("the window of %v is not between a second and a year", c.Within)
	case c.Limit != 0 && (c.Limit < time.Second || c.Limit > year):
		return fmt.Errorf("the limit of %v is not between a second and a year", c.Limit)
	case c.NewPort < 0 || c.NewPort > math.MaxUint16:
		return fmt.Errorf("%d is not a port", c.NewPort)
	}
	if c.NewAddress != "" {
		if t, err := sshconfig.ParseTarget(c.NewAddress); err != nil || t != (sshconfig.Target{Host: c.NewAddress}) {
			return fmt.Errorf("the new address %q is not a host name or an IP address", c.NewAddress)
		}
	}
	for _, path := range c.Watch {
		if !strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "~/") || strings.ContainsAny(path, "\x00\r\n") {
			return fmt.Errorf("cannot watch %q: a path starts with / or ~/ and is one line", path)
		}
	}
	for _, step := range []Step{c.Apply, c.Undo, c.Commit, c.Unaffected} {
		if text := step.Script + strings.Join(step.Args, ""); len(text) > maxStep || strings.ContainsRune(text, 0) {
			return errors.New("a script must be text of at most 32 MiB")
		}
	}
	return nil
}

// Protection says what starts a guard again if its host reboots.
type Protection string

// The kinds of [Protection].
const (
	ProtectionSystemd Protection = "systemd"
	ProtectionCron    Protection = "cron"
	// ProtectionProcess is a detached process alone: it covers a lost controller
	// and a hung change, but not a reboot.
	ProtectionProcess Protection = "process"
)

// An Outcome describes a guarded change.
type Outcome struct {
	ID         string     `json:"id,omitempty"`
	Protection Protection `json:"protection,omitempty"`
	Committed  bool       `json:"committed"`
	// ExitCode is Apply's, or nil if Apply was not seen to end.
	ExitCode *int `json:"exit_code,omitempty"`
	// Stdout and Stderr hold the last MiB that Apply wrote to each.
	Stdout string `json:"stdout"`
	Stderr string `json:"stderr"`
	// Watched lists the paths that a dry run would have saved.
	Watched  []string `json:"watched,omitempty"`
	Warnings []string `json:"-"`
}

// Guard makes a change that the host undoes by itself unless a new login
// confirms it. That holds if this process dies, if the change hangs, and, as far
// as the [Protection] goes, if the host reboots or loses power.
//
// On a jump host of ssh_config, of the keyring or of the same call of [Each], the
// new login must also still reach a host behind it.
//
// A nil error means that the change stays. The error wraps
// [sshure.ErrRolledBack] if the host is as it was, [sshure.ErrUnknown] if the
// verdict has yet to be learnt with [Verdict], and [ErrBusy] if another guard is
// open. When ctx ends, Guard asks the host to roll back, and waits a few seconds
// for that.
//
// The change may break conn. Guard makes its further logins through conn's
// Client, and leaves closing conn to the caller.
func Guard(ctx context.Context, conn *sshure.Conn, change Change) (Outcome, error) {
	if err := change.Validate(); err != nil {
		return Outcome{}, err
	}
	change.Within = cmp.Or(change.Within, DefaultWithin)
	change.Limit = cmp.Or(change.Limit, 10*change.Within)
	server, err := sshd.Inspect(ctx, conn, sshd.Query{Sudo: change.Sudo})
	if err != nil {
		return Outcome{}, err
	}
	if change.DryRun {
		return guardDryRun(ctx, conn, change, guardWatchList(server, change))
	}
	g := newGuardRun(conn, change)
	defer g.drop()
	g.notePassages(ctx)
	// A proof that had to wait for the budget could miss the window.
	if err := conn.Client().WaitBudget(ctx, conn.Host()); err != nil {
		return Outcome{}, err
	}
	if err := g.arm(ctx, server); err != nil {
		return Outcome{}, err
	}
	if g.objection = g.remember(ctx); g.objection == nil && ctx.Err() == nil {
		g.ask(ctx, "begin")
	}
	return g.conclude(ctx)
}

// ErrNoGuard is [Verdict]'s error for a host that remembers no guard.
var ErrNoGuard = errors.New("the host remembers no guard")

// Verdict learns how the latest guard on a host ended, for a controller that
// lost touch with it. It waits for one that is open, and never confirms it. The
// results are those of [Guard]. Hosts keep a verdict for at least 30 days.
func Verdict(ctx context.Context, conn *sshure.Conn, sudo bool) (Outcome, error) {
	g := newGuardRun(conn, Change{Sudo: sudo})
	g.onlooker = true
	defer g.drop()
	g.warnings = follow(ctx, conn)
	if err := g.recall(ctx); err != nil {
		return Outcome{Warnings: g.warnings}, err
	}
	return g.conclude(ctx)
}
