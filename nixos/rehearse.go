package nixos

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sshure/sshure/internal/escape"
)

// rehearse says what a deploy would do to a host that lacks missing, and changes nothing.
func (d *deploy) rehearse(ctx context.Context, missing []string) (err error) {
	if len(missing) > 0 {
		sizes, err := d.ask(ctx, "nix-store", append([]string{"--query", "--size"}, missing...)...)
		if err != nil {
			return fmt.Errorf("reading the store: %w", err)
		}
		for size := range strings.FieldsSeq(sizes) {
			bytes, _ := strconv.ParseInt(size, 10, 64)
			d.result.Bytes += bytes
		}
		d.uncopied = &storeFiles{d.System, map[string]*storeFile{}}
	}
	if d.Action == CopyOnly || d.hasNothingToDo() {
		return nil
	}
	if err := d.preflight(ctx); errors.Is(err, errUnadopted) {
		d.warn("only the key that adopting adds would get in afterwards")
	} else if err != nil {
		return err
	}
	switch {
	case d.Action != DryActivate:
		d.result.Changed = true
	case d.uncopied != nil:
		d.result.Output, err = d.forecast(ctx)
	case !d.DryRun:
		d.result.Output, err = d.host.call(ctx, nil, "dry_activate", d.Path)
		d.result.Output = strings.TrimSpace(d.result.Output)
	}
	return err
}

// forecast compares the running system with one that the host lacks, and whose
// own dry activation therefore cannot run.
func (d *deploy) forecast(ctx context.Context) (string, error) {
	out, err := d.host.call(ctx, nil, "outline")
	if err != nil {
		return "", err
	}
	now := parseFacts(out, "")
	before, after := map[string]string{}, map[string]string{}
	for _, line := range now["unit"] {
		name, origin, _ := strings.Cut(line, " ")
		before[name] = origin
	}
	units, real, err := d.uncopied.find(ctx, d.Path+"/etc/systemd/system")
	if err != nil {
		return "", err
	} else if units != nil {
		units.origins(real, "", after)
	}
	lines := append([]string{"would activate the configuration"}, unitChanges(before, after)...)

	version := d.Path + "/init-interface-version"
	files, err := d.uncopied.read(ctx, version)
	if err != nil {
		return "", err
	}
	if strings.TrimSpace(files[version]) != now.one("init") {
		lines = append(lines, "would need a reboot, for its new init")
	}
	// The kernel's own store path is large, and need not be listed.
	system, _, err := d.uncopied.find(ctx, d.Path)
	if system != nil && system.Entries["kernel"] != nil && system.Entries["kernel"].Target != now.one("kernel") {
		lines = append(lines, "would leave the old kernel running until a reboot")
	}
	lines = append(lines, "This goes by the files alone. After --copy-only, NixOS itself says which units it would restart.")
	return escape.Text(strings.Join(lines, "\n")), err
}

// unitChanges compares two unit folders, given as the origin of each file.
func unitChanges(before, after map[string]string) (lines []string) {
	changed := map[string][]string{}
	all := maps.Clone(before)
	maps.Copy(all, after)
	for file := range all {
		if before[file] == after[file] {
			continue
		}
		// A file in a folder is part of the unit that the folder is named after.
		unit, _, inFolder := strings.Cut(file, "/")
		verb := "change"
		switch {
		case inFolder:
			if unit = strings.TrimSuffix(unit, path.Ext(unit)); (before[unit] == "") != (after[unit] == "") {
				continue
			}
		case before[file] == "":
			verb = "add"
		case after[file] == "":
			verb = "remove"
		}
		changed[verb] = append(changed[verb], unit)
	}
	for _, verb := range []string{"remove", "change", "add"} {
		if units := slices.Compact(slices.Sorted(slices.Values(changed[verb]))); len(units) > 0 {
			lines = append(lines, fmt.Sprintf("would %s the following units: %s", verb, strings.Join(units, ", ")))
		}
	}
	return lines
}
