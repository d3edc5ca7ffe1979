package transfer

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/sshure/sshure"
)

// ownKeys returns the local folders that hold the client's keys.
func ownKeys(client *sshure.Client) (folders []string) {
	if home, err := os.UserHomeDir(); err == nil {
		folders = append(folders, realLocal(filepath.Join(home, ".ssh")))
	}
	if ring, err := client.State(); err == nil && ring.ConfigFile() != "" {
		folders = append(folders, realLocal(filepath.Dir(ring.ConfigFile())))
	}
	return folders
}

// holds reports whether folder is name or lies above it. No folder holds "".
func holds(folder, name string) bool {
	return name != "" && strings.HasPrefix(name+"/", strings.TrimSuffix(folder, "/")+"/")
}

// spareKeys fails if deleting name would take away a way to log in.
func (p *plan) spareKeys(name string) error {
	name = path.Join(p.to.real, name)
	if p.to.home != "" && holds(name, path.Join(p.to.home, ".ssh/authorized_keys")) {
		return fmt.Errorf("refusing to delete %s, where the login's authorized keys are", name)
	}
	for _, folder := range p.to.ownKeys {
		if holds(name, folder) || folder != "" && folder == p.to.real {
			return fmt.Errorf("refusing to delete %s, since your own keys are in %s", name, folder)
		}
	}
	return nil
}

// strict reports whether sshd would ignore an account's keys if others could
// write to the item: a key file, a .ssh folder or the home around it.
func (p *plan) strict(it item) bool {
	if p.to.home == "" || it.isLink() {
		return false
	}
	name := "/" + path.Join(p.root, it.name)
	_, home := p.to.entries[path.Join(it.name, ".ssh")]
	_, newHome := p.from.entries[path.Join(it.from, ".ssh")]
	return home || newHome || path.Base(name) == ".ssh" || strings.HasSuffix(strings.TrimSuffix(name, "2"), "/.ssh/authorized_keys")
}
