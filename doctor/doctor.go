// Package doctor checks, before any work starts, that a host lets us in and
// has what the work needs. It changes nothing on the host.
//
//	need, err := doctor.ParseNeed("socket:/var/run/docker.sock")
//	report, err := doctor.Check(ctx, client, host, doctor.Options{Needs: []doctor.Need{need}})
//
// The error is a [*sshure.LoginError], or holds a [*sshure.NeedError] for each
// need that is not met, so errors.Is(err, sshure.SocketDenied) works. A server
// refuses a key in the same words for many reasons: with [Options.Via], Check
// logs in as another user and looks for the reason from inside.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/capped"
	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/internal/pubkey"
)

// Options say what to check besides the login.
type Options struct {
	Needs []Need
	// Sudo adds the need for sudo, and checks commands and folders as root.
	Sudo bool
	// Via is another user of the host. If the login is refused, Check logs in as
	// that user and finds out why, with passwordless sudo if the user has it.
	Via string
}

// A Report describes a host that let us in.
type Report struct {
	Target *sshure.Target
	// Info describes the login. Its Warnings are the login's own.
	Info sshure.Info
	// Needs holds a finding for each need, in the order given.
	Needs []Finding
	// Warnings adds what works now and soon won't, as seen from inside.
	Warnings []string
}

// A Finding says whether a need is met.
type Finding struct {
	Need Need
	// Detail is what was found, such as a command's path. It is safe to print.
	Detail string
	// Err is nil if the need is met, and usually a [*sshure.NeedError] if not.
	Err error
}

// Check logs in to host anew and checks every need over that one login.
func Check(ctx context.Context, client *sshure.Client, host sshure.Host, options Options) (Report, error) {
	conn, err := client.LoginHost(ctx, host)
	if refusal, ok := errors.AsType[*sshure.LoginError](err); ok && options.Via != "" {
		return Report{}, explain(ctx, client, host, options.Via, refusal)
	} else if err != nil {
		return Report{}, err
	}
	defer conn.Close()
	return CheckConn(ctx, conn, options)
}

// CheckConn is like [Check] for a connection that is already open.
//
// A host that runs no commands of ours fails, unless every need is one that
// takes none, as for an SFTP-only or tunnel-only account.
func CheckConn(ctx context.Context, conn *sshure.Conn, options Options) (Report, error) {
	needs := options.Needs
	if options.Sudo {
		needs = append([]Need{{kind: needSudo}}, needs...)
	}
	report := Report{Target: conn.Target(), Info: conn.Info()}
	for _, need := range needs {
		if !slices.ContainsFunc(report.Needs, func(f Finding) bool { return f.Need == need }) {
			report.Needs = append(report.Needs, Finding{Need: need})
		}
	}

	e := &exam{conn: conn, sudo: options.Sudo}
	if err := e.begin(ctx); err != nil {
		shut, ok := errors.AsType[*sshure.LoginError](err)
		if !ok {
			return Report{}, err
		}
		if shut.Cause != sshure.ForcedCommand && shut.Cause != sshure.LoginDisabled || len(needs) == 0 || slices.ContainsFunc(needs, Need.takesCommands) {
			return Report{}, shut
		}
		e.noShell = shut
		report.Warnings = append(report.Warnings, shut.Message)
	}
	report.Warnings = append(report.Warnings, e.warnings()...)

	var wg sync.WaitGroup
	for i := range report.Needs {
		f := &report.Needs[i]
		check := func() {
			detail, err := e.meet(ctx, f.Need)
			f.Detail, f.Err = clip(detail), err
		}
		if f.Need.kind != needSudo {
			wg.Go(check)
		} else if check(); f.Err != nil {
			e = e.withoutSudo()
		}
	}
	wg.Wait()
	var errs []error
	for _, f := range report.Needs {
		errs = append(errs, f.Err)
	}
	return report, errors.Join(errs...)
}

// An exam is the checks of one login.
type exam struct {
	conn    *sshure.Conn
	sudo    bool
	noShell *sshure.LoginError // why commands do not run
	self    *view              // nil if the account could not be looked at
}

func (e *exam) withoutSudo() *exam { return &exam{conn: e.conn, noShell: e.noShell, self: e.self} }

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

// maxOutput holds the largest key files that files.sh prints.
const maxOutput = 20 << 20

// output is like cmd.Output for a host that may never stop talking.
func output(cmd *sshure.Cmd) (string, error) {
	out := capped.Buffer{Limit: maxOutput}
	cmd.Stdout = &out
	err := cmd.Run()
	return string(out.Data), err
}

// found returns a certain diagnosis. Its parts may hold text from the host.
func found(cause sshure.Cause, fix, format string, args ...any) *sshure.Diagnosis {
	return &sshure.Diagnosis{Cause: cause, Certain: true, Message: clip(fmt.Sprintf(format, args...)), Fix: clip(fix)}
}

// clip makes text safe to show. The limit leaves room for a large RSA key.
func clip(text string) string {
	const limit = 2000
	if len(text) > limit {
		text = text[:limit] + "..."
	}
	return escape.Line(text)
}

func date(t time.Time) string { return t.Local().Format("2006-01-02 15:04 MST") }
