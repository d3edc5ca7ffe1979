package proxmox

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sshure/sshure"
)

// undoTimeout bounds the removal of a disk that could not be attached.
const undoTimeout = 2 * time.Minute

// A Disk is an image to import into a virtual machine.
type Disk struct {
	VM int
	// Source is on the VM's node: an absolute path, or a volume such as local:iso/a.img.
	Source string
	// Storage gets the new disk.
	Storage string
	// Slot is where it is attached, such as scsi0. It must be free.
	Slot string
	// Format is raw, qcow2 or vmdk. The default is the storage's.
	Format string
	// DryRun checks the VM, the slot and the source's name, and imports nothing.
	DryRun bool
}

// An Imported is a disk in its slot.
type Imported struct {
	VM   int    `json:"vm"`
	Slot string `json:"slot"`
	// Volume is empty in a dry run.
	Volume string `json:"volume,omitempty"`
}

var (
	storageID = regexp.MustCompile(`^[a-zA-Z][\w.-]*$`)
	volumeID  = regexp.MustCompile(`^[a-zA-Z][\w.-]*:.+$`)
	diskSlot  = regexp.MustCompile(`^(ide[0-3]|sata[0-5]|scsi([12]?\d|30)|virtio(\d|1[0-5]))$`)
	// qm's last line has the second form from qemu-server 8.2.7 on.
	importedLine = regexp.MustCompile(`Successfully imported disk as 'unused\d+:([^',]+)|unused\d+: successfully imported disk '([^',]+)`)
)

// Validate reports what is wrong with d, without asking a node.
func (d Disk) Validate() error {
	switch {
	case d.VM < 100:
		return fmt.Errorf("%d is not a VM's ID, which is 100 or more", d.VM)
	case !path.IsAbs(d.Source) && !volumeID.MatchString(d.Source):
		return fmt.Errorf("the source %q is neither an absolute path on the node nor a volume such as local:iso/disk.img", d.Source)
	case !storageID.MatchString(d.Storage):
		return fmt.Errorf("%q is not a storage's ID", d.Storage)
	case !diskSlot.MatchString(d.Slot):
		return fmt.Errorf("%q is not a slot such as scsi0, virtio0, sata0 or ide0", d.Slot)
	case !slices.Contains([]string{"", "raw", "qcow2", "vmdk"}, d.Format):
		return fmt.Errorf("%q is not a format: want raw, qcow2 or vmdk", d.Format)
	}
	return nil
}

// NodeOf returns the name of the node that has the VM.
func (c *Cluster) NodeOf(ctx context.Context, vm int) (string, error) {
	guests, err := call[[]struct{ VMID, Node, Type scalar }](ctx, c.api, "/cluster/resources?type=vm", nil)
	if err != nil {
		return "", err
	}
	for _, g := range guests {
		if string(g.VMID) == strconv.Itoa(vm) && g.Type != "lxc" && c.node(string(g.Node)) != nil {
			return string(g.Node), nil
		}
	}
	return "", fmt.Errorf("the cluster has no VM %d, or the API's user lacks VM.Audit on it", vm)
}

// ImportDisk imports and attaches d on the node behind conn, and reads the VM's
// configuration back. A disk that cannot be attached is removed again.
func (c *Cluster) ImportDisk(ctx context.Context, conn *sshure.Conn, d Disk) (Imported, error) {
	if err := d.Validate(); err != nil {
		return Imported{}, err
	}
	node, err := c.shell(ctx, conn)
	if err != nil {
		return Imported{}, err
	}
	vm := guest{node, strconv.Itoa(d.VM)}
	before, err := vm.withFree(ctx, d.Slot)
	if err != nil {
		return Imported{}, err
	}
	source := d.Source
	if !path.IsAbs(source) {
		if source, err = node.run(ctx, "pvesm", "path", source); err != nil {
			return Imported{}, err
		}
		if source = strings.TrimSuffix(source, "\n"); !path.IsAbs(source) {
			return Imported{}, fmt.Errorf("the volume %s is not a file, but %q", d.Source, source)
		}
	}
	done := Imported{VM: d.VM, Slot: d.Slot}
	if d.DryRun {
		return done, nil
	}
	volume, err := vm.importDisk(ctx, source, d, before)
	if err != nil {
		return Imported{}, err
	}
	if done.Volume, err = vm.attach(ctx, d.Slot, volume); err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
		defer cancel()
		if undoErr := vm.discard(ctx, d.Slot, volume); undoErr != nil {
			return Imported{}, fmt.Errorf("%w; the imported %q is left on VM %d: %w", err, volume, d.VM, undoErr)
		}
		return Imported{}, fmt.Errorf("%w; the imported %q has been removed", err, volume)
	}
	return done, nil
}

// A guest is a VM on a node.
type guest struct {
	shell
	id string
}

// config returns the VM's settings, each cut to its first part: for a disk, its volume.
func (g guest) config(ctx context.Context) (map[string]string, error) {
	out, err := g.run(ctx, "qm", "config", g.id)
	config := map[string]string{}
	for line := range strings.Lines(out) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		config[key], _, _ = strings.Cut(value, ",")
	}
	return config, err
}

// withFree is like config, and fails if slot is in use.
func (g guest) withFree(ctx context.Context, slot string) (map[string]string, error) {
	config, err := g.config(ctx)
	if err == nil && config[slot] != "" {
		err = fmt.Errorf("%s of VM %s already holds %q", slot, g.id, config[slot])
	}
	return config, err
}

// unusedSlot returns the unusedN that holds volume, or "".
func unusedSlot(config map[string]string, volume string) string {
	for key, value := range config {
		if value == volume && strings.HasPrefix(key, "unused") {
			return key
		}
	}
	return ""
}

// importDisk returns the new volume, which the VM has as an unused disk.
func (g guest) importDisk(ctx context.Context, source string, d Disk, before map[string]string) (string, error) {
	args := []string{g.id, source, d.Storage}
	if d.Format != "" {
		args = append(args, "--format", d.Format)
	}
	out, err := g.run(ctx, append([]string{"qm", "disk", "import"}, args...)...)
	if old, ok := errors.AsType[*toolError](err); ok && strings.Contains(old.stderr, "unknown command") {
		out, err = g.run(ctx, append([]string{"qm", "importdisk"}, args...)...)
	}
	if err != nil {
		return "", err
	}
	// A volume that was there before must never be taken for ours, and removed.
	m := importedLine.FindStringSubmatch(out)
	if m == nil || unusedSlot(before, m[1]+m[2]) != "" {
		return "", fmt.Errorf("qm did not name a new disk, so none was attached; look for an unused one with: qm config %s", g.id)
	}
	return m[1] + m[2], nil
}

// attach returns the volume that the slot then holds.
func (g guest) attach(ctx context.Context, slot, volume string) (string, error) {
	// An import takes minutes, and qm would detach a disk that came meanwhile.
	if _, err := g.withFree(ctx, slot); err != nil {
		return "", err
	}
	if _, err := g.run(ctx, "qm", "set", g.id, "--"+slot, volume); err != nil {
		return "", err
	}
	config, err := g.config(ctx)
	// In a template, Proxmox may rename the disk.
	if err == nil && config[slot] != volume && config[slot] != strings.ReplaceAll(volume, "vm-"+g.id, "base-"+g.id) {
		err = fmt.Errorf("qm set succeeded, yet %s of VM %s holds %q", slot, g.id, config[slot])
	}
	return config[slot], err
}

// discard removes a volume that attach failed on.
func (g guest) discard(ctx context.Context, slot, volume string) error {
	config, err := g.config(ctx)
	if err == nil && config[slot] == volume {
		// A hotplug that fails leaves the change pending.
		if _, err = g.run(ctx, "qm", "set", g.id, "--revert", slot); err == nil {
			config, err = g.config(ctx)
		}
	}
	if err != nil {
		return err
	}
	unused := unusedSlot(config, volume)
	if unused == "" {
		return errors.New("it is not among the unused disks")
	}
	_, err = g.run(ctx, "qm", "set", g.id, "--delete", unused)
	return err
}
