package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/bounded"
	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/internal/pubkey"
)

// An exam is the checks of one login.
type exam struct {
	conn    *sshure.Conn
	sudo    bool
	noShell *sshure.LoginError // why commands do not run
	self    *view              // nil if the account could not be looked at
}

// begin shows that commands run, by using the first ones to look around.
func (e *exam) begin(ctx context.Context) error {
	ctx, cancel := limit(ctx, e.conn.Client())
	defer cancel()
	v, err := look(ctx, e.conn, "", false)
	if _, exited := errors.AsType[*sshure.ExitError](err); exited || errors.Is(err, errGarbled) {
		return nil // a host with few tools, where the look is no more than a bonus
	}
	if _, explained := errors.AsType[*sshure.LoginError](err); !explained && errors.Is(err, context.DeadlineExceeded) {
		d := found(sshure.ConnectionTimeout, "check the host's load and the account's start-up files, or allow more time with --timeout", "the host lets us in, but does not finish a simple command in time")
		d.Certain, d.Possible = false, []sshure.Cause{sshure.ForcedCommand}
		return &sshure.LoginError{Diagnosis: *d, Hop: e.conn.Host().Name, Attempts: e.conn.Info().Attempts}
	}
	if err == nil && v.settings != nil {
		e.self = v
	}
	return err
}

// line returns the line of authorized_keys that let this login in, if it can
// tell. sshd takes the first one whose options allow the login.
func (e *exam) line() (keyLine, bool) {
	key := e.conn.Info().Credential.Key
	if e.self == nil || key == nil {
		return keyLine{}, false
	}
	cert := pubkey.Certificate(key)
	for _, line := range e.self.lines(key) {
		if d := e.self.lineProblem(line, cert); d == nil || !d.Certain {
			return line, true
		}
	}
	return keyLine{}, false
}

func (e *exam) warnings() []string {
	if line, ok := e.line(); ok {
		if end, ok := e.self.expiry(line); ok {
			return []string{escape.Line(fmt.Sprintf("the key stops working on %s: expiry-time at %s", date(end), line.where()))}
		}
	}
	return nil
}

// limit gives a step as long as a login gets, since no check should take more.
// The extra second lets a command that never starts say so itself.
func limit(ctx context.Context, client *sshure.Client) (context.Context, context.CancelFunc) {
	d := cmp.Or(client.LoginTimeout, 30*time.Second)
	return context.WithTimeoutCause(ctx, d+time.Second, fmt.Errorf("the host did not answer within %v: %w", d, context.DeadlineExceeded))
}

// maxOutput holds the largest key files that view.sh prints.
const maxOutput = 20 << 20

// output is like cmd.Output for a host that may never stop talking.
func output(cmd *sshure.Cmd) (string, error) {
	out, err := bounded.Output(cmd, maxOutput)
	return string(out), err
}
