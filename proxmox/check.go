package proxmox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"
	"sync"

	"github.com/sshure/sshure"
)

// Check tests all that snippets and disk imports need on the node behind conn:
// that it is that node, that pvesm and qm run as root without a password, and
// that the snippets folder of each of storages that it has can be written. It
// writes no file, and returns what it has found to work.
func (c *Cluster) Check(ctx context.Context, conn *sshure.Conn, storages []Storage) (passed []string, err error) {
	node, err := c.shell(ctx, conn)
	if err != nil {
		return nil, err
	}
	tool := func(argv ...string) func() error {
		return func() error {
			_, err := node.run(ctx, argv...)
			return err
		}
	}
	names, tests := []string{"pvesm", "qm"}, []func() error{tool("pvesm", "apiinfo"), tool("qm", "list")}
	for _, s := range storages {
		if s.On(conn.Host().Name) {
			names = append(names, "snippets on "+s.ID)
			tests = append(tests, func() error { return checkFolder(ctx, node, s) })
		}
	}
	// Each of these programs takes about a second to start.
	errs := make([]error, len(tests))
	var wg sync.WaitGroup
	for i, test := range tests {
		wg.Go(func() { errs[i] = test() })
	}
	wg.Wait()
	for i, name := range names {
		if errs[i] == nil {
			passed = append(passed, name)
		}
	}
	return passed, cmp.Or(errs...)
}

// checkFolder tests that files can be written to the snippets folder of s.
func checkFolder(ctx context.Context, node shell, s Storage) error {
	unusable := func(reason string) error {
		return need(sshure.PathNotWritable, fmt.Sprintf("storage %s: cannot write to %s: %s", s.ID, s.Dir, reason),
			"see on the node whether it is mounted and active: pvesm status --storage "+s.ID)
	}
	// Linux takes no name this long. So tee's complaint about it shows that sudo
	// ran tee and that tee reached the folder, and no file is made.
	probe := func() (string, error) {
		_, err := node.run(ctx, "tee", path.Join(s.Dir, strings.Repeat("x", maxName+1)))
		if complaint, ok := errors.AsType[*toolError](err); ok {
			return strings.TrimSpace(complaint.stderr[strings.LastIndex(complaint.stderr, ":")+1:]), nil
		}
		return "", err
	}
	const reached = "File name too long"
	reason, err := probe()
	// Proxmox mounts a storage, and makes its folders, when it is first used. A
	// folder below a mount point that is empty would take the file too.
	if err == nil && (reason != reached || s.mounted) {
		var status string
		if status, err = node.run(ctx, "pvesm", "status", "--storage", s.ID); inactive.MatchString(status) {
			return unusable("the storage is not active")
		} else if err == nil {
			reason, err = probe()
		}
	}
	if err != nil {
		return err
	}
	if reason == reached {
		options, err := output(node.Command(ctx, "findmnt", "-n", "-o", "VFS-OPTIONS", "-T", s.Dir))
		if err != nil || !scalar(strings.TrimSpace(options)).has("ro") {
			return nil // A write has its own check, so findmnt is not needed.
		}
		reason = "Read-only file system"
	}
	return unusable(reason)
}

// inactive matches a line of pvesm status, which starts with a name, a type and a state.
var inactive = regexp.MustCompile(`(?m)^\S+ +\S+ +inactive `)
