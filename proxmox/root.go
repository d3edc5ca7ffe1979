package proxmox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/capped"
	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/internal/remote"
)

// environment starts every script on a node, whose messages we read.
const environment = "export LC_ALL=C PATH=/usr/sbin:/usr/bin:$PATH\n"

// A shell runs programs as root on a node. It calls sudo as the Terraform
// provider does, with no password, terminal or shell: [sshure.Cmd.Sudo] would
// pass where an apply then fails.
type shell struct {
	*sshure.Conn
	root    bool
	missing []string // programs that the node lacks
}

// shell makes sure that conn leads to the node it is named after, and that the
// node is a working part of the cluster.
func (c *Cluster) shell(ctx context.Context, conn *sshure.Conn) (shell, error) {
	name := conn.Host().Name
	n := c.node(name)
	if n == nil {
		return shell{}, fmt.Errorf("%s is not a node of the cluster", name)
	}
	if n.offline {
		return shell{}, fmt.Errorf("the cluster says that the node %s is offline, although its sshd answers", name)
	}
	const survey = `hostname && id -u && for program; do command -v "$program" >/dev/null || echo "$program"; done`
	out, err := output(conn.Shell(ctx, environment+survey, "sudo", "pvesm", "qm"))
	lines := strings.Split(out, "\n")
	if err != nil || len(lines) < 2 {
		return shell{}, cmp.Or(err, errors.New("the node gave no hostname"))
	}
	// An address that the user gave is taken on trust, unless it is plainly
	// another node's.
	if found := lines[0]; !names(found, name) && slices.ContainsFunc(c.nodes, func(n *node) bool { return names(found, n.name) }) {
		return shell{}, fmt.Errorf("the address of %s leads to the node %s", name, escape.Line(found))
	}
	return shell{conn, lines[1] == "0", lines[2:]}, nil
}

// run runs one of the programs that the usual sudoers allows, and returns its output.
func (s shell) run(ctx context.Context, argv ...string) (string, error) {
	command := argv
	switch {
	case slices.Contains(s.missing, argv[0]):
		return "", need(sshure.CommandMissing, "the host has no "+argv[0], "check that this address is a Proxmox VE node's")
	case !s.root && slices.Contains(s.missing, "sudo"):
		return "", need(sshure.SudoMissing, "the node has no sudo, and "+s.user()+" is not root", "log in as root, or run there: apt install sudo")
	case !s.root:
		command = append([]string{"sudo", "-n"}, argv...)
	}
	out, err := output(s.Shell(ctx, environment+`exec "$@"`, command...))
	if err != nil {
		return "", s.explain(ctx, err, argv...)
	}
	return out, nil
}

// output is like [sshure.Cmd.Output], and keeps only the end of a flood.
func output(cmd *sshure.Cmd) (string, error) {
	out := capped.Tail{Limit: 1 << 20}
	cmd.Stdout = &out
	err := cmd.Run()
	return string(out.Data), err
}

func (s shell) user() string { return s.Target().Settings.User }

func need(cause sshure.Cause, message, fix string) *sshure.NeedError {
	return &sshure.NeedError{Diagnosis: sshure.Diagnosis{Cause: cause, Certain: true, Message: escape.Line(message), Fix: escape.Line(fix)}}
}

// A toolError is a program's own complaint.
type toolError struct{ what, stderr string }

func (e *toolError) Error() string { return e.what + ": " + escape.Text(e.stderr) }

// explain turns the failure of argv into its own complaint, or the line that sudoers lacks.
func (s shell) explain(ctx context.Context, err error, argv ...string) error {
	exit, ok := errors.AsType[*sshure.ExitError](err)
	if !ok {
		return err
	}
	refusal := remote.SudoRefusal(string(exit.Stderr))
	if s.root || refusal.Reason == remote.SudoFailed || refusal.Reason == remote.SudoNoProgram {
		return &toolError{argv[0], cmp.Or(strings.TrimSpace(string(exit.Stderr)), exit.Error())}
	}
	rule := "/usr/sbin/" + argv[0]
	if argv[0] == "tee" {
		rule = "/usr/bin/tee " + path.Dir(argv[1]) + "/[a-zA-Z0-9_][a-zA-Z0-9_.-]*"
	}
	e := need(sshure.SudoDenied, refusal.Text, fmt.Sprintf("add to the node's sudoers: %s ALL=(root) NOPASSWD: %s", s.user(), rule))
	e.Err = err
	list := func(argv ...string) error {
		return s.Shell(ctx, environment+`exec sudo -n -l "$@"`, argv...).Run()
	}
	switch {
	case refusal.Reason == remote.SudoNeedsTerminal:
		e.Fix = escape.Line("add to the node's sudoers: Defaults:" + s.user() + " !requiretty")
	case refusal.Reason != remote.SudoNeedsPassword:
	// sudo asks for a password before it says no. Its list, which any rule
	// without a password opens, tells the two apart.
	case list() != nil:
		e.Cause, e.Message = sshure.SudoNeedsPassword, "sudo wants a password for "+argv[0]
		e.Certain, e.Possible = false, []sshure.Cause{sshure.SudoDenied}
	case list(argv...) != nil:
		e.Message = escape.Line("sudo does not let " + s.user() + " run " + rule)
	default:
		e.Cause, e.Message = sshure.SudoNeedsPassword, "sudo wants a password for "+argv[0]
	}
	return e
}
