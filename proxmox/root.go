package proxmox

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/escape"
)

//go:embed root.sh
var rootScript string

// asRoot runs one of the programs that the usual sudoers allows.
func asRoot(ctx context.Context, conn *sshure.Conn, argv ...string) (string, error) {
	out, err := conn.Shell(ctx, rootScript+`as_root "$@"`, argv...).Output()
	if err != nil {
		return "", explain(ctx, conn, err, argv...)
	}
	return string(out), nil
}

var (
	missingProgram = regexp.MustCompile(`(?m)^sshure: missing (\S+)$`)
	sudoRefusal    = regexp.MustCompile(`a password is required|is not allowed to|not in the sudoers|may not run sudo|must have a tty`)
)

// A toolError is a program's own complaint.
type toolError struct{ what, stderr string }

func (e *toolError) Error() string { return e.what + ": " + escape.Text(e.stderr) }

// explain turns the failure of argv, run as root, into a diagnosis.
func explain(ctx context.Context, conn *sshure.Conn, err error, argv ...string) error {
	exit, ok := errors.AsType[*sshure.ExitError](err)
	if !ok {
		return err
	}
	stderr, user := strings.TrimSpace(string(exit.Stderr)), conn.Target().Settings.User
	rule := "/usr/sbin/" + argv[0]
	if argv[0] == "tee" {
		rule = "/usr/bin/tee " + argv[1][:strings.LastIndex(argv[1], "/")] + "/[a-zA-Z0-9_][a-zA-Z0-9_.-]*"
	}
	d := sshure.Diagnosis{Certain: true, Fix: escape.Line(fmt.Sprintf("add to the node's sudoers: %s ALL=(root) NOPASSWD: %s", user, rule))}
	switch m := missingProgram.FindStringSubmatch(stderr); {
	case m != nil && m[1] == "sudo":
		d.Cause, d.Message, d.Fix = sshure.SudoMissing, "the node has no sudo, and "+user+" is not root", "log in as root, or run there: apt install sudo"
	case m != nil:
		d.Cause, d.Message, d.Fix = sshure.CommandMissing, "the host has no "+argv[0], "check that this address is a Proxmox VE node's"
	case !sudoRefusal.MatchString(stderr):
		return &toolError{argv[0], cmp.Or(stderr, exit.Error())}
	case !strings.Contains(stderr, "a password is required"):
		d.Cause, d.Message = sshure.SudoDenied, escape.Line(stderr)
	default:
		// sudo asks for a password before it says no. Its list, which any rule
		// without a password opens, tells the two apart.
		d.Cause, d.Message = sshure.SudoNeedsPassword, "sudo wants a password for "+argv[0]
		if conn.Command(ctx, "sudo", "-n", "-l").Run() != nil {
			d.Certain, d.Possible = false, []sshure.Cause{sshure.SudoDenied}
		} else if conn.Command(ctx, "sudo", append([]string{"-n", "-l", strings.Fields(rule)[0]}, argv[1:]...)...).Run() != nil {
			d.Cause, d.Message = sshure.SudoDenied, "sudo does not let "+user+" run "+escape.Line(rule)
		}
	}
	return &sshure.NeedError{Diagnosis: d, Err: err}
}
