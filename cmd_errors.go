package sshure

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/internal/remote"
)

// An ExitError says that a command ran and failed.
type ExitError struct {
	// Code is the exit status, or -1 if a signal ended the command.
	Code int
	// Signal names that signal, without "SIG".
	Signal string
	// Stderr is the end of the command's standard error, if Cmd.Stderr was nil.
	Stderr []byte
}

// Error gives the status and the last line of Stderr.
func (e *ExitError) Error() string {
	status := fmt.Sprintf("exit status %d", e.Code)
	if e.Signal != "" {
		status = "killed by signal " + excerpt(e.Signal)
	}
	text := strings.TrimSpace(string(e.Stderr))
	if text == "" {
		return status
	}
	return status + ": " + excerpt(text[strings.LastIndexByte(text, '\n')+1:])
}

// excerpt makes a host's text fit into a message.
func excerpt(text string) string {
	return escape.Line(clip(strings.Join(strings.Fields(text), " "), maxQuote))
}

// explain turns an error of package remote into one of ours.
func (c *Cmd) explain(err error) error {
	if noStart, ok := errors.AsType[*remote.NoStartError](err); ok {
		return &LoginError{Diagnosis: diagnoseNoStart(noStart, c.conn.Target().Settings.User), Hop: c.conn.Host().Name, Err: c.ctx.Err()}
	}
	if errors.Is(err, remote.ErrRejected) {
		return &LoginError{Hop: c.conn.Host().Name, Diagnosis: Diagnosis{
			Cause: LoginDisabled, Certain: true, Message: err.Error(), Fix: "use an account that has a shell",
		}}
	}
	if refusal, ok := errors.AsType[*remote.SudoError](err); ok {
		if refusal.Reason == remote.SudoWrongPassword {
			c.conn.client.remember(c.conn.target, AskSudo, nil)
		}
		return explainSudo(refusal, c.conn.Target().Settings.User)
	}
	if errors.Is(err, remote.ErrLost) || errors.Is(err, remote.ErrRunning) {
		return fmt.Errorf("%w, so %w", err, ErrUnknown)
	}
	return err
}

var (
	// What sshd, PAM and shadow's tools print.
	expiredText  = regexp.MustCompile(`(?i)password has expired|password change required|required to change your password`)
	disabledText = regexp.MustCompile(`(?i)account is currently not available|account has expired|system is (booting|going down)`)
	// Cloud images turn root away with this advice.
	otherUser = regexp.MustCompile(`login as the user "([\w.-]+)"`)
)

// diagnoseNoStart says why something else answered in a command's place.
func diagnoseNoStart(e *remote.NoStartError, user string) Diagnosis {
	user = escape.Line(user)
	said := "it printed nothing"
	if text := excerpt(e.Output); text != "" {
		said = "it said: " + text
	}
	disabled := Diagnosis{
		Cause: LoginDisabled, Certain: true,
		Message: fmt.Sprintf("the host lets %s in but gives it no shell; %s", user, said),
		Fix:     fmt.Sprintf("as root on the host, check the shell in `getent passwd %s`, and /etc/nologin and /run/nologin", user),
	}
	forced := Diagnosis{
		Cause: ForcedCommand, Certain: true,
		Message: "the host runs a command of its own instead of ours; " + said,
		Fix:     "use a key or an account without command= in authorized_keys or ForceCommand in sshd_config",
	}
	if match := otherUser.FindStringSubmatch(e.Output); match != nil {
		forced.Fix = "log in with -l " + match[1] + ", and add --sudo for work that needs root"
		return forced
	}
	switch {
	case expiredText.MatchString(e.Output):
		return Diagnosis{
			Cause: PasswordExpired, Certain: true,
			Message: fmt.Sprintf("the password of %s has expired, and the host runs nothing until it is changed", user),
			Fix:     fmt.Sprintf("log in with ssh on a terminal and change it, or as root on the host run `passwd %s`", user),
		}
	case disabledText.MatchString(e.Output), e.Exit != nil && e.Exit.Code == 254: // sshd's status for /etc/nologin
		return disabled
	case e.Exit == nil:
		forced.Message = "the command did not start, and something else is running in its place; " + said
		forced.Fix += "; or look in the account's start-up files for a line that waits"
		forced.Certain = false
	case e.Exit.Code == 1 && e.Output == "": // all that /bin/false does
		disabled.Certain, disabled.Possible = false, []Cause{ForcedCommand}
		return disabled
	case e.Exit.Code != 0 && !strings.Contains(e.Output, "sftp connections only"):
		// A shell such as git-shell, or nologin with a text of its own, looks the same.
		forced.Certain, forced.Possible = false, []Cause{LoginDisabled}
	}
	return forced
}
