package proxmox_test

import (
	"strings"
	"testing"

	"github.com/sshure/sshure/sshuretest"
)

// In a cluster, root's authorized_keys is a link to one file in /etc/pve, which
// also holds the key that each node uses to reach the others.
func TestAdoptAndRotateWithOneKeyFileForAllNodes(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	bootstrap := sshuretest.NewKey(t, sshuretest.Ed25519)
	var nodeKeys string
	for name := range allOK {
		nodeKeys += strings.TrimSpace(sshuretest.NewKey(t, sshuretest.Ed25519).Authorized()) + " root@" + name + "\n"
	}
	const file = "/etc/pve/priv/authorized_keys"
	shared := sshuretest.TempDir(t)
	for name := range allOK {
		node := c.start(name, sshuretest.Config{Accounts: []sshuretest.Account{{Name: "root", Keys: []*sshuretest.Key{bootstrap}}}})
		node.Run(`mkdir -p /etc/pve/priv; mount --bind "$1" /etc/pve/priv; chmod 700 /etc/pve/priv
			umask 077; printf %s "$2" >"$3"; ln -sf "$3" /root/.ssh/authorized_keys`, shared, nodeKeys+bootstrap.Authorized(), file)
		c.Add(name, node)
	}
	step := func(verb string, args ...string) (managed []string) {
		t.Helper()
		c.want(0, allOK, verb, append(args, "--inventory", "proxmox:", "all")...)
		c.want(0, allOK, "proxmox check")
		for name, node := range c.nodes {
			if got := node.Run("readlink /root/.ssh/authorized_keys"); got != file+"\n" {
				t.Errorf("after %s the link on %s leads to %q", verb, name, got)
			}
		}
		rest, kept := strings.CutPrefix(c.nodes["pve1"].ReadFile(file), nodeKeys)
		managed = strings.Split(strings.TrimSpace(rest), "\n")
		if !kept || len(managed) != 3 || strings.Contains(rest, strings.Fields(bootstrap.Authorized())[1]) {
			t.Fatalf("after %s, want the nodes' keys and a managed key for each, got:\n%s", verb, rest)
		}
		return managed
	}
	adopted := step("adopt", "--retire")
	rotated := strings.Join(step("rotate"), "\n")
	for _, line := range adopted {
		if strings.Contains(rotated, line) {
			t.Errorf("rotate left %s", line)
		}
	}
}
