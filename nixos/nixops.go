package nixos

import (
	"bytes"
	"cmp"
	"context"
	"crypto"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/access"
	"github.com/sshure/sshure/internal/textfile"
	"github.com/sshure/sshure/sshconfig"
)

// maxState is the size of the largest state that is read.
const maxState = 256 << 20

// A Machine is a host in NixOps' state.
type Machine struct {
	// Host is named as in NixOps, or DEPLOYMENT.NAME if two deployments use the name.
	Host sshure.Host
	// Key is the key that NixOps made for it, or nil.
	Key crypto.PrivateKey
	// Warnings say what cannot be carried over.
	Warnings []string
}

type deployment struct {
	Name      string                `json:"name"`
	Resources map[string]attributes `json:"resources"`
}

type attributes map[string]attribute

// An attribute is text, as NixOps stores it, or the JSON of anything else.
type attribute string

func (a *attribute) UnmarshalJSON(data []byte) error {
	if text := ""; json.Unmarshal(data, &text) == nil {
		data = []byte(text)
	}
	*a = attribute(bytes.TrimSpace(data))
	return nil
}

// ReadNixOps returns the machines in the output of "nixops export", or in
// NixOps' SQLite state, which it leaves untouched. A machine that was never
// given an address has only its name, and a warning.
func ReadNixOps(ctx context.Context, path string) ([]Machine, error) {
	data, err := textfile.Read(path, maxState)
	if err != nil {
		return nil, err
	}
	var deployments map[string]deployment
	if bytes.HasPrefix(data, []byte("SQLite format 3\x00")) {
		data, err = exportDatabase(ctx, path, data)
	}
	if err == nil {
		err = json.Unmarshal(data, &deployments)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		path += ":" + strconv.Itoa(1+bytes.Count(data[:syntax.Offset], []byte("\n")))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: neither NixOps' state nor its export: %w", path, err)
	}
	machines, err := machinesOf(deployments)
	if err == nil && len(machines) == 0 {
		err = errors.New("it has no machines")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return machines, nil
}

func machinesOf(deployments map[string]deployment) ([]Machine, error) {
	uses := map[string]int{}
	titles := map[string]int{}
	for _, d := range deployments {
		titles[d.Name]++
		for name, resource := range d.Resources {
			if resource.isMachine() {
				uses[name]++
			}
		}
	}
	var machines []Machine
	for uuid, d := range deployments {
		for name, resource := range d.Resources {
			if !resource.isMachine() {
				continue
			}
			if uses[name] > 1 && (d.Name == "" || titles[d.Name] > 1) {
				name = uuid + "." + name
			} else if uses[name] > 1 {
				name = d.Name + "." + name
			}
			machine, err := d.machine(name, resource)
			if err != nil {
				return nil, fmt.Errorf("machine %q: %w", name, err)
			}
			machines = append(machines, machine)
		}
	}
	slices.SortFunc(machines, func(a, b Machine) int { return cmp.Compare(a.Host.Name, b.Host.Name) })
	return machines, nil
}

// isMachine tells machines from key pairs, volumes and other resources.
func (a attributes) isMachine() bool {
	return a["type"] == "none" || a["targetHost"] != "" || a["targetPort"] != "" || a["vmId"] != "" || a.ownKey() != ""
}

// ownKey returns the private key, which each backend stores under a name of its own.
func (a attributes) ownKey() attribute {
	for _, name := range slices.Sorted(maps.Keys(a)) {
		if _, kind, _ := strings.Cut(name, "."); slices.Contains([]string{"sshPrivateKey", "clientPrivateKey", "privateClientKey"}, kind) {
			return a[name]
		}
	}
	return ""
}

func (d deployment) machine(name string, a attributes) (Machine, error) {
	m := Machine{Host: sshure.Host{
		Name:    name,
		Address: string(cmp.Or(a["targetHost"], a["publicIpv4"], a["hetzner.mainIPv4"], a["privateIpv4"])),
		User:    string(cmp.Or(a["targetUser"], "root")),
	}}
	port, err := strconv.ParseUint(string(cmp.Or(a["targetPort"], "22")), 10, 16)
	if err != nil || port == 0 {
		return m, fmt.Errorf("targetPort %q is not a port", a["targetPort"])
	}
	if a["targetPort"] != "" {
		m.Host.Port = int(port)
	}
	if m.Host.Address == "" {
		m.Warnings = append(m.Warnings, "NixOps has no address for it, so its name stands in")
	}
	for _, host := range []string{name, cmp.Or(m.Host.Address, name)} {
		if t, err := sshconfig.ParseTarget(m.Host.User + "@" + host); err != nil || t != (sshconfig.Target{User: m.Host.User, Host: host}) {
			return m, fmt.Errorf("%q is not a user at a host", m.Host.User+"@"+host)
		}
	}
	if options := a["sshOptions"]; options != "" && options != "[]" {
		m.Warnings = append(m.Warnings, fmt.Sprintf("put its sshOptions in your ssh_config: %s", options))
	}

	pem := a.ownKey()
	if pair := a["ec2.keyPair"]; pair != "" {
		for _, other := range d.Resources {
			if other["ec2.keyPairName"] == pair {
				pem = other["privateKey"]
			}
		}
	}
	if pem != "" {
		if m.Key, err = ssh.ParseRawPrivateKey([]byte(pem)); err != nil {
			return m, fmt.Errorf("its private key is damaged: %w", err)
		}
	}
	return m, nil
}

// Import adds a machine to client's keyring, with no login. Its key is offered
// from then on, whatever NixOps believed about it.
func Import(ctx context.Context, client *sshure.Client, machine Machine) error {
	if err := access.Import(ctx, client, machine.Host, machine.Key); err != nil || machine.Host.User == "root" {
		return err
	}
	// NixOps declares its key for root, even where it logs in as someone else.
	root := machine.Host
	root.Name, root.User = "root@"+root.Name, "root"
	return access.Import(ctx, client, root, machine.Key)
}
