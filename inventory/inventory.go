// Package inventory turns the host lists that people already keep into
// [sshure.Host] values.
//
// [Load] recognises a file by its content: a plain list, sshure's own YAML,
// RKE's cluster.yml, k0sctl.yaml, or Ansible's INI, YAML or JSON with their
// group_vars and host_vars. [Inventory.Select] then picks hosts by name, group,
// glob or range. Without a file, [Expand] does the same for ranges alone.
//
// A fault in a file is an [*sshconfig.Error], which names the file and line.
package inventory

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/sshconfig"
)

// An Inventory holds hosts and their groups. The zero value is empty.
type Inventory struct {
	entries  []*entry          // in the order of first mention
	byName   map[string]*entry // also by a cluster node's address
	groups   map[string][]*entry
	warnings []string

	memberships int
}

// An entry is a host and what the files say of it beyond an [sshure.Host].
type entry struct {
	host sshure.Host
	at   sshconfig.Origin
	// localJump says that host.Jump may name other hosts of the inventory.
	localJump bool
	// notSSH says why the host is left out of groups and globs.
	notSSH error
	// faults are values that cannot be used. They matter only once the host is
	// selected, and a later file can supply the field.
	faults map[field]error
	rke    *RKENode
}

// A field is a part of a host that a fault is about.
type field int

const (
	fieldOther field = iota
	fieldAddress
	fieldUser
	fieldPort
	fieldKey
	fieldPassword
)

func (e *entry) fault(f field, err error) {
	if e.faults == nil {
		e.faults = map[field]error{}
	}
	e.faults[f] = err
}

// Warnings lists what the files hold that was left out, each with its place.
func (inv *Inventory) Warnings() []string { return slices.Clone(inv.warnings) }

// Names lists the hosts and then the groups that [Inventory.Select] knows.
func (inv *Inventory) Names() []string {
	var names []string
	for _, e := range inv.entries {
		if e.notSSH == nil {
			names = append(names, e.host.Name)
		}
	}
	return append(append(names, slices.Sorted(maps.Keys(inv.groups))...), "all")
}

func (inv *Inventory) warn(err error) { inv.warnings = append(inv.warnings, err.Error()) }

// Add puts hosts from another source into the inventory and into group. What
// the inventory already says of a host of the same name wins.
func (inv *Inventory) Add(group string, hosts ...sshure.Host) {
	for _, host := range hosts {
		e := &entry{host: host, at: sshconfig.Origin{File: host.Origin}}
		if old := inv.byName[host.Name]; old != nil {
			e.merge(old)
			*old = *e
			e = old
		} else {
			inv.put(e)
		}
		inv.join(e, group)
	}
}

// put adds e, or lays it over the host that has its name or one of its other
// names. It returns the entry that the inventory keeps.
func (inv *Inventory) put(e *entry, otherNames ...string) *entry {
	if inv.byName == nil {
		inv.byName, inv.groups = map[string]*entry{}, map[string][]*entry{}
	}
	if e.host.Origin == "" {
		e.host.Origin = e.at.String()
	}
	kept := inv.byName[e.host.Name]
	for _, name := range otherNames {
		kept = cmp.Or(kept, inv.byName[name])
	}
	if kept != nil {
		kept.merge(e)
	} else {
		kept = e
		inv.entries = append(inv.entries, e)
	}
	inv.byName[e.host.Name] = kept
	for _, name := range otherNames {
		inv.byName[name] = cmp.Or(inv.byName[name], kept)
	}
	return kept
}

func (inv *Inventory) join(e *entry, groups ...string) {
	inv.memberships += len(groups)
	for _, group := range groups {
		inv.groups[group] = append(inv.groups[group], e)
	}
}

// merge lays the fields that later sets over those of e.
func (e *entry) merge(later *entry) {
	h, l := &e.host, later.host
	if l.Alias != "" || l.Address != "" {
		h.Alias, h.Address, h.Proxy = cmp.Or(l.Alias, h.Alias), l.Address, l.Proxy
		delete(e.faults, fieldAddress)
	}
	if l.User != "" {
		h.User = l.User
		delete(e.faults, fieldUser)
	}
	if l.Port != 0 {
		h.Port = l.Port
		delete(e.faults, fieldPort)
	}
	if l.IdentityFiles != nil || l.Signers != nil {
		delete(e.faults, fieldKey)
	}
	if l.Password != nil {
		h.Password = l.Password
		delete(e.faults, fieldPassword)
	}
	if l.SudoPassword != nil {
		h.SudoPassword = l.SudoPassword
	}
	if l.Jump != "" || l.Via != nil {
		h.Jump, h.Via, e.localJump = l.Jump, l.Via, later.localJump
	}
	// In ssh the first value wins, and the first key is tried first.
	h.Options = slices.Concat(l.Options, h.Options)
	h.IdentityFiles = slices.Concat(l.IdentityFiles, h.IdentityFiles)
	h.CertificateFiles = slices.Concat(l.CertificateFiles, h.CertificateFiles)
	h.Signers = slices.Concat(l.Signers, h.Signers)
	h.ConfigFile = cmp.Or(l.ConfigFile, h.ConfigFile)
	e.notSSH = cmp.Or(later.notSSH, e.notSSH)
	e.rke = cmp.Or(later.rke, e.rke)
	for f, err := range later.faults {
		e.fault(f, err)
	}
}

// firstFault returns a reason why the host cannot be used, or nil.
func (e *entry) firstFault() error {
	if len(e.faults) == 0 {
		return nil
	}
	return e.faults[slices.Min(slices.Collect(maps.Keys(e.faults)))]
}

func errorAt(at sshconfig.Origin, format string, args ...any) error {
	return &sshconfig.Error{Origin: at, Reason: fmt.Sprintf(format, args...)}
}
