package proxmox_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sshure/sshure/sshuretest"
)

func TestNodesWithKeysOrTheirOwnPasswords(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.add("pve1", sshuretest.Account{Name: "root", Shell: "/usr/bin/fish"})
	c.add("pve2", sshuretest.Account{Name: "root", Password: "two"}).Run("touch /etc/double/old")
	c.add("pve3", sshuretest.Account{Name: "terraform", Password: "three", Sudo: narrow})
	c.Setenv("PVE2", "two")
	c.Setenv("PVE3", "three")
	inventory := "--inventory=" + c.WriteFile("nodes.yml", "hosts: {pve2: {password_env: PVE2}, pve3: {password_env: PVE3}, other: }")

	contains(t, c.want(0, allOK, "proxmox check", inventory).Stdout, `"passed":["pvesm","qm","snippets on local"]`)

	content := "#cloud-config\n\x00\xff'$(no newline)"
	file := c.WriteFile("user.yml", content)
	c.want(0, allOK, "proxmox snippet", inventory, "--dry-run", "--", file)
	for name, node := range c.nodes {
		if left := node.Run("ls -A " + snippets); left != "" {
			t.Errorf("a check and a dry run left %q on %s", left, name)
		}
	}
	for _, changed := range []bool{true, false} {
		result := c.want(0, allOK, "proxmox snippet", inventory, "--", file)
		if want := fmt.Sprintf(`"changed":%t,"path":"%suser.yml","volume":"local:snippets/user.yml"`, changed, snippets); strings.Count(result.Stdout, want) != 3 {
			t.Errorf("want %s for each node, got %v", want, result)
		}
	}

	for name, node := range c.nodes {
		if got := node.Run(`cd "$1"; ls -A; stat -c %a user.yml; cat user.yml`, snippets); got != "user.yml\n644\n"+content {
			t.Errorf("%s has %q", name, got)
		}
		vm := "10" + name[3:]
		node.Run(`echo "unused0: local-lvm:vm-$1-disk-0" >>/etc/pve/qemu-server/$1.conf; touch /disks/local-lvm:vm-$1-disk-0`, vm)
		args := []string{inventory, "--vm", vm, "--storage", "local-lvm", "--", "local:iso/it's a.img"}
		c.want(0, map[string]string{name: "ok"}, "proxmox import-disk", args...)
		contains(t, c.want(1, map[string]string{name: "failed"}, "proxmox import-disk", args...).Stdout, "already holds")
		want := fmt.Sprintf("memory: 2048\nscsi0: local-lvm:vm-%s-disk-1,size=2G\nunused0: local-lvm:vm-%[1]s-disk-0\nimage on %s\n", vm, name)
		if got := node.Run(`qm config $1; cat /disks/*`, vm); got != want {
			t.Errorf("%s has\n%swant\n%s", name, got, want)
		}
		if strings.Contains(node.Log(), "Failed password") {
			t.Errorf("%s was sent a password that is not its own", name)
		}
	}
}

func TestCheckNamesWhatIsMissing(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	node := c.add("pve1", sshuretest.Account{Name: "terraform", Sudo: narrow})
	rule := func(text string) string {
		return `sed -i /^terraform/d /etc/sudoers; echo 'terraform ` + text + `' >>/etc/sudoers`
	}
	c.reply("/storage/nfs", `{"type":"nfs","path":"/mnt/pve/nfs","content":"snippets","content-dirs":{"iso":"a","snippets":"cloud"}}`)
	c.reply("/storage/old", `{"type":"dir","path":"/old","content":"snippets","content-dirs":"iso=a,snippets=cloud"}`)
	for _, step := range []struct{ change, storage, cause, text string }{
		{"", "nfs", "sudo_denied", "NOPASSWD: /usr/bin/tee /mnt/pve/nfs/cloud/"},
		{"", "old", "sudo_denied", "NOPASSWD: /usr/bin/tee /old/cloud/"},
		{rule("ALL=(ALL) NOPASSWD: ALL"), "nfs", "path_not_writable", "/mnt/pve/nfs/cloud: No such file"},
		{"mkdir -p /mnt/pve/nfs/cloud; mount -t tmpfs -o ro none /mnt/pve/nfs/cloud", "nfs", "path_not_writable", "Read-only"},
		{"umount /mnt/pve/nfs/cloud; touch /etc/double/inactive", "nfs", "path_not_writable", "not active"},
		{rule("ALL=(root) NOPASSWD: /usr/sbin/pvesm, PASSWD: /usr/sbin/qm"), "local", "sudo_needs_password", "NOPASSWD: /usr/sbin/qm"},
		{"echo 'Defaults requiretty' >>/etc/sudoers", "local", "sudo_denied", "!requiretty"},
		{"rm /usr/bin/sudo", "local", "sudo_missing", "has no sudo"},
		{"rm /usr/sbin/pvesm", "local", "command_missing", "has no pvesm"},
	} {
		node.Run(step.change)
		contains(t, c.want(1, map[string]string{"pve1": "failed " + step.cause}, "proxmox check", "--storage", step.storage).Stdout, step.text)
	}
}

func TestSnippetChangesNoNodeUnlessAllAreReady(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	ready := c.add("pve1", sshuretest.Account{Name: "root"})
	c.Add("pve2", ready)
	c.Add("pve3", sshuretest.Endpoint{Port: sshuretest.FreePort(t), HostKey: ready.HostKey, User: "root"})
	c.reply("/nodes", `[{"node":"pve1","status":"online"},{"node":"pve2","status":"online"},{"node":"pve3","status":"offline"}]`)
	file := c.WriteFile("user.yml", "text")
	result := c.want(1, map[string]string{"pve1": "skipped", "pve2": "failed", "pve3": "unreachable connection_refused"}, "proxmox snippet", "--", file)
	contains(t, result.Stdout+result.Stderr, "the address of pve2 leads to the node pve1", "node pve3: the cluster says that it is offline")
	if left := ready.Run("ls -A " + snippets); left != "" {
		t.Errorf("pve1 has %q", left)
	}

	c.reply("/storage/local", "403 Permission check failed (/storage/local, Datastore.Allocate)")
	c.reply("/storage", `[{"storage":"local","type":"dir","path":"/var/lib/vz","content":"snippets","nodes":"pve1"}]`)
	hook := c.WriteFile("hook.sh", "#!/bin/sh\necho hooked\n")
	if err := os.Chmod(hook, 0o700); err != nil {
		t.Fatal(err)
	}
	c.want(0, map[string]string{"pve1": "ok"}, "proxmox snippet", "--", hook)
	contains(t, ready.Run(snippets+"hook.sh"), "hooked")
	contains(t, c.want(2, nil, "proxmox snippet", "pve2", "--", file).Stderr, "not available on the node pve2")
	contains(t, c.want(2, nil, "proxmox snippet", "--name", strings.Repeat("x", 256), "--", file).Stderr, "2 to 255")
	c.want(0, map[string]string{"pve1": "ok"}, "proxmox snippet", "--name", strings.Repeat("x", 255), "--", file)
}

func TestFailedSnippetKeepsTheOldFile(t *testing.T) {
	t.Parallel()
	var noise string // It fits on the disk, and does not compress to nothing.
	for len(noise) < 56<<10 {
		noise += rand.Text()
	}
	for _, account := range []sshuretest.Account{{Name: "root"}, {Name: "terraform", Sudo: narrow}} {
		c := newCluster(t, 1)
		node := c.add("pve1", account)
		node.Run(`mkdir -p "$1"; mount -t tmpfs -o size=64k,mode=755 none "$1"; umask 077; echo old >"$1/old.yml"`, snippets)
		big := c.WriteFile("big", strings.Repeat("x", 1<<20))
		for _, name := range []string{"old.yml", "new.yml"} {
			c.want(1, map[string]string{"pve1": "failed"}, "proxmox snippet", "--name", name, "--", big)
		}
		relay := sshuretest.NewRelay(t, node)
		c.Trust(relay.KnownHost())
		relay.CutAfter(32 << 10)
		c.want(1, map[string]string{"pve1": "unknown"}, "proxmox snippet", "-p", fmt.Sprint(relay.Port), "--", c.WriteFile("old.yml", noise))
		look := func() string { return node.Run(`cd "$1"; ls -A; stat -c %a *; cat *`, snippets) }
		sshuretest.Eventually(t, "the folder to have only the old file", func() bool { return look() == "old.yml\n600\nold\n" })
		c.want(0, map[string]string{"pve1": "ok"}, "proxmox snippet", "--", c.WriteFile("old.yml", "small"))
		if got := look(); got != "old.yml\n600\nsmall" {
			t.Errorf("as %s, the folder has %.80q", account.Name, got)
		}
	}
}

func TestFailedImportLeavesNoDisk(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	node := c.add("pve1", sshuretest.Account{Name: "terraform", Sudo: narrow})
	const image = "/var/lib/vz/template/iso/it's a.img"
	for _, step := range []struct{ double, vm, storage, source, text string }{
		{"plain", "999", "local-lvm", image, "999.conf' does not exist"},
		{"plain", "101", "nope", image, "storage 'nope' does not exist"},
		{"plain", "101", "local-lvm", "local:iso/none.img", "non-existent"},
		{"no-hotplug", "101", "local-lvm", image, "hotplug problem"},
		{"silent", "101", "local-lvm", image, "has been removed"},
	} {
		node.Run("touch /etc/double/" + step.double)
		result := c.want(1, map[string]string{"pve1": "failed"}, "proxmox import-disk", "pve1", "--vm", step.vm, "--storage", step.storage, "--", step.source)
		contains(t, result.Stdout, step.text)
		if got := node.Run("qm config 101; ls /disks"); got != "memory: 2048\n" {
			t.Errorf("after %q the node has %q", step.text, got)
		}
	}

	node.Run("rm /etc/double/*; touch /etc/double/rival")
	result := c.want(1, map[string]string{"pve1": "failed"}, "proxmox import-disk", "--vm", "101", "--storage", "local-lvm", "--", image)
	contains(t, result.Stdout, "already holds", "has been removed")
	if got := node.Run("qm config 101; ls /disks"); got != "memory: 2048\nscsi0: local-lvm:rival\n" {
		t.Errorf("after another import took the slot, the node has %q", got)
	}
}

func TestOneNodeWritesToSharedStorage(t *testing.T) {
	t.Parallel()
	c, shared := newCluster(t, 3), sshuretest.TempDir(t)
	for name := range allOK {
		c.add(name, sshuretest.Account{Name: "root"}).Run(`mkdir -p "$1/snippets"`, shared)
	}
	c.reply("/storage/nfs", fmt.Sprintf(`{"type":"nfs","path":%q,"content":"snippets"}`, shared))
	result := c.want(0, allOK, "proxmox snippet", "--storage", "nfs", "--", c.WriteFile("user.yml", "text"))
	if written, _ := os.ReadFile(shared + "/snippets/user.yml"); string(written) != "text" || strings.Count(result.Stdout, `"changed":true`) != 1 {
		t.Errorf("the file has %q after %v", written, result)
	}
}
