package nixos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/access"
	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/internal/remote"
)

// needsReboot reports whether switch-to-configuration declined to activate a system
// that it could boot: one with another init, or one of NixOS's "switch inhibitors".
func needsReboot(o access.Outcome) bool {
	const newInit, inhibited = 100, "are changes to critical components of the system"
	return o.ExitCode != nil && (*o.ExitCode == newInit || *o.ExitCode == 1 && strings.Contains(o.Stdout+o.Stderr, inhibited))
}

func (d *deploy) activate(ctx context.Context) error {
	conn := d.host.Conn
	step := func(name string) access.Step {
		return access.Step{
			Script: remote.Compact(pathsScript + oneShotScript + switchScript),
			Args:   []string{name, string(d.Action), d.Path, d.generation, d.name},
		}
	}
	change := d.change(step("apply"))
	change.Commit, change.Undo, change.Unaffected = step("commit"), step("undo"), step("unaffected")
	change.Rebooted = d.sendSecrets
	if d.Action == Reboot {
		_, failedBefore, err := d.host.health(ctx)
		if err != nil {
			return err
		}
		change.Reboot = true
		change.Confirm = func(ctx context.Context, conn *sshure.Conn) error { return d.confirmBoot(ctx, conn, failedBefore) }
	} else if d.Action != Boot {
		if err := d.host.stageSecrets(ctx, "."+d.name, d.Secrets); err != nil {
			return err
		}
	}
	outcome, err := access.Guard(ctx, conn, change)
	if outcome.ID == "" && len(d.Secrets) > 0 {
		d.host.dropSecrets(ctx, "."+d.name)
	}
	notes := parseFacts(outcome.Stdout, ownLine)
	d.result.Changed, d.result.OneShot = outcome.Committed, notes.one("one-shot")
	d.result.ExitCode = outcome.ExitCode
	var output strings.Builder
	for line := range strings.Lines(outcome.Stdout + outcome.Stderr) {
		// This list has the units that are restarting in a loop too.
		if _, units, ok := strings.Cut(line, "the following units failed: "); ok {
			notes["failed"] = append(notes["failed"], strings.Split(escape.Line(strings.TrimSpace(units)), ", ")...)
		}
		if !strings.HasPrefix(line, ownLine) {
			output.WriteString(line)
		}
	}
	d.result.Output = strings.TrimSpace(output.String())
	failed := slices.Compact(slices.Sorted(slices.Values(notes["failed"])))
	d.result.FailedUnits = append(d.result.FailedUnits, failed...)
	d.warn(outcome.Warnings...)

	switch {
	case errors.Is(err, sshure.ErrRolledBack) && needsReboot(outcome):
		if !d.AllowReboot || d.Action != Switch {
			return fmt.Errorf("%w: the system needs a reboot: add --allow-reboot", sshure.ErrRolledBack)
		}
		d.Action, d.result.Action = Reboot, Reboot
		return d.activate(ctx)
	case err != nil && len(failed) > 0:
		return fmt.Errorf("%w; failed units: %s", err, strings.Join(failed, " "))
	case err != nil:
		return err
	case d.Action == Boot:
		d.warn("the next boot is not guarded: --force-reboot would prove it")
		return d.sendSecrets(ctx, conn)
	case d.Action == Reboot && d.result.OneShot == "":
		d.warn("the boot loader could not boot the system once, so only failures after systemd starts were covered")
	case notes["kernel"] != nil:
		d.warn("the new kernel is not yet running, so it is not proved: --force-reboot would prove it")
	}
	return nil
}

// ownLine starts what switch.sh has to tell us.
const ownLine = "sshure: "

// confirmBoot holds a boot to the standard of an activation.
func (d *deploy) confirmBoot(ctx context.Context, conn *sshure.Conn, failedBefore []string) error {
	running, failed, err := host{conn, d.Sudo}.health(ctx)
	if err != nil {
		return err
	}
	if running != d.Path {
		return fmt.Errorf("the new system did not boot, and the host came back on %s", running)
	}
	d.result.FailedUnits = slices.DeleteFunc(failed, func(unit string) bool { return slices.Contains(failedBefore, unit) })
	if len(d.result.FailedUnits) > 0 {
		return fmt.Errorf("failed units: %s", strings.Join(d.result.FailedUnits, " "))
	}
	return nil
}
