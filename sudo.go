package sshure

import (
	"fmt"

	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/internal/remote"
)

// explainSudo gives the cause and the fix for sudo's refusal to run a command.
func explainSudo(e *remote.SudoError, user string) error {
	user = escape.Line(user)
	said := excerpt(e.Text)
	allow := fmt.Sprintf("as root on the host, add a rule for %s with visudo; `sudo -l` there lists what it may run now", user)
	need := &NeedError{Diagnosis: Diagnosis{Cause: SudoDenied, Certain: true}}
	switch e.Reason {
	case remote.SudoNoProgram:
		return &ExitError{Code: 127, Stderr: []byte(e.Text + "\n")}
	case remote.SudoMissing:
		need.Cause = SudoMissing
		need.Message = fmt.Sprintf("%s is not root, and sudo is not installed", user)
		need.Fix = "log in with -l root, or install sudo on the host"
	case remote.SudoNeedsPassword:
		need.Cause, need.Err = SudoNeedsPassword, e.Err
		need.Message = fmt.Sprintf("sudo wants the password of %s, and none was given", user)
		if e.Err != nil {
			need.Message += ": " + e.Err.Error()
		}
		need.Fix = "give it with --password-file or in the inventory, or add a NOPASSWD rule with visudo"
	case remote.SudoWrongPassword:
		need.Cause = SudoNeedsPassword
		need.Message = fmt.Sprintf("sudo did not accept the password given for %s", user)
		need.Fix = "give the right one with --password-file or in the inventory"
	case remote.SudoNeedsTerminal:
		need.Message = "sudo demands a terminal, but " + said
		need.Fix = fmt.Sprintf("as root on the host, add `Defaults:%s !requiretty` with visudo", user)
	case remote.SudoDenied:
		need.Message, need.Fix = fmt.Sprintf("sudo does not let %s do this: %s", user, said), allow
	case remote.SudoFailed:
		need.Certain = false
		need.Message = "sudo did not start the command: " + said
		need.Fix = fmt.Sprintf("as %s on the host, see what `sudo -v` says", user)
	}
	return need
}
