package nixos

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/access"
)

// An Action says how far a deploy goes.
type Action string

// The actions. The zero Action is Switch.
const (
	Switch Action = "switch" // activate, prove, and make the boot default
	Test   Action = "test"   // activate and prove, until the next boot
	// Boot makes the system the boot default. That boot is not guarded.
	Boot Action = "boot"
	// Reboot boots the system, proves it, and makes it the boot default.
	Reboot Action = "reboot"
	// DryActivate says what activating the system would do. It changes nothing, and
	// so goes by the files unless the host has the system already.
	DryActivate Action = "dry-activate"
	CopyOnly    Action = "copy-only"
)

// Options adjust [Deploy] and [Rollback].
type Options struct {
	Action Action
	// AllowReboot turns Switch into Reboot if the system cannot be activated without one.
	AllowReboot bool
	// NoAdopt leaves the host's keys alone. Otherwise it gets a managed key first.
	NoAdopt bool
	// Secrets holds files for /run/keys, by name.
	Secrets map[string][]byte

	// These are as in [access.Change].
	Within, Limit time.Duration
	NewPort       int
	NewAddress    string
	Sudo          bool

	// DryRun only says what would be done.
	DryRun bool
	// Progress is told of each step, in a few words, and Sent of each piece of the copy.
	Progress func(step string)
	Sent     func(bytes int)
}

// Validate reports bad input. [Deploy] calls it before it touches the host.
func (o Options) Validate() error {
	if !slices.Contains([]Action{"", Switch, Test, Boot, Reboot, DryActivate, CopyOnly}, o.Action) {
		return fmt.Errorf("%q is not an action", o.Action)
	}
	if o.Action == Boot && (o.NewPort != 0 || o.NewAddress != "") {
		return errors.New("a new port or address cannot be proved before the reboot")
	}
	for name := range o.Secrets {
		if !isSecretName(name) {
			return fmt.Errorf("%q cannot name a file in /run/keys: use letters, digits and _.@+-", name)
		}
	}
	return o.change(access.Line(":")).Validate()
}

func (o Options) change(apply access.Step) access.Change {
	return access.Change{Apply: apply, Within: o.Within, Limit: o.Limit, NewPort: o.NewPort, NewAddress: o.NewAddress, Sudo: o.Sudo, Progress: o.Progress}
}

// A Result describes a deploy, as far as it went.
type Result struct {
	Action   Action `json:"action"`
	Path     string `json:"system"`
	Previous string `json:"previous,omitempty"` // the system that was running
	// Changed reports whether the host has the new system in place of another.
	Changed bool `json:"changed"`
	// Paths and Bytes measure what was copied, or would be.
	Paths int   `json:"copied_paths"`
	Bytes int64 `json:"copied_bytes"`
	// OneShot names the boot loader, if it booted the system once.
	OneShot     string   `json:"one_shot,omitempty"`
	FailedUnits []string `json:"failed_units,omitempty"`
	// ExitCode and Output are the activation's.
	ExitCode *int     `json:"exit_code,omitempty"`
	Output   string   `json:"output,omitempty"`
	Warnings []string `json:"-"`
}

type deploy struct {
	Options
	*System
	host       host
	generation string // set for a rollback
	name       string // of its files on the host
	facts      facts
	uncopied   *storeFiles // set if the system is read here, since the host lacks it
	result     Result
}

func newDeploy(conn *sshure.Conn, system *System, options Options) (*deploy, error) {
	options.Action = cmp.Or(options.Action, Switch)
	return &deploy{Options: options, System: system, host: host{conn, options.Sudo}, name: "sshure-" + strings.ToLower(rand.Text()[:12])}, options.Validate()
}

// Deploy puts system on conn's host. Its errors are those of [access.Guard], and
// [ErrShutOut]. After a rollback the running system, the profile and the boot
// default are all the old ones.
func Deploy(ctx context.Context, conn *sshure.Conn, system *System, options Options) (Result, error) {
	d, err := newDeploy(conn, system, options)
	if err == nil {
		err = d.run(ctx)
	}
	return d.result, err
}

// Rollback is like [Deploy] for the generation before the host's present one.
// After a [Test], it goes back to the profile's system. It never goes forward, as to
// a generation that awaits its boot.
func Rollback(ctx context.Context, conn *sshure.Conn, options Options) (Result, error) {
	d, err := newDeploy(conn, new(System), options)
	if err == nil {
		d.generation, d.Path, err = d.host.previous(ctx)
	}
	if err == nil {
		err = d.run(ctx)
	}
	return d.result, err
}

func (d *deploy) run(ctx context.Context) (err error) {
	d.facts, err = d.host.survey(ctx, d.System)
	if err == nil && d.facts["unsynced"] != nil && d.facts.one("user") == "0" && !d.isRehearsal() {
		d.say("checking the paths that came before the last boot")
		if _, err = d.host.call(ctx, nil, "mend"); err == nil {
			d.facts, err = d.host.survey(ctx, d.System)
		}
	}
	if user := d.facts.one("user"); user != "" && user != "0" && d.Action != CopyOnly {
		return errors.New("activating a system needs root: add --sudo")
	} else if err != nil {
		return err
	}
	// A host must not choose what is read from our store.
	slices.Sort(d.facts["missing"])
	missing := slices.DeleteFunc(slices.Clone(d.closure), func(path string) bool {
		_, lacks := slices.BinarySearch(d.facts["missing"], path)
		return !lacks
	})
	d.result = Result{Action: d.Action, Path: d.Path, Previous: d.facts.one("running"), Paths: len(missing)}
	if d.result.Previous == "" && d.Action != CopyOnly {
		return errors.New("the host does not run NixOS: it has neither /run/current-system nor a system profile")
	}
	if d.isRehearsal() {
		return d.rehearse(ctx, missing)
	}
	if d.Action != CopyOnly && !d.NoAdopt {
		if err := d.adopt(ctx); err != nil {
			return err
		}
	}
	if err := d.copy(ctx, missing); err != nil || d.Action == CopyOnly {
		return err
	}
	if d.hasNothingToDo() {
		return d.sendSecrets(ctx, d.host.Conn)
	}
	if err := d.preflight(ctx); err != nil {
		return err
	}
	return d.activate(ctx)
}

func (d *deploy) isRehearsal() bool { return d.DryRun || d.Action == DryActivate }

func (d *deploy) hasNothingToDo() bool {
	return (d.Action == Switch || d.Action == Test) && d.NewPort == 0 && d.NewAddress == "" &&
		d.facts["guarded"] == nil && d.result.Previous == d.Path && d.facts.one("profile") == d.Path
}

func (d *deploy) say(step string) {
	if d.Progress != nil {
		d.Progress(step)
	}
}

func (d *deploy) warn(warnings ...string) { d.result.Warnings = append(d.result.Warnings, warnings...) }
