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
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/sshure/sshure"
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
		} else if check(); f.Err != nil && options.Sudo {
			e.sudo = false // This need came first, so no other has started.
		}
	}
	wg.Wait()
	var errs []error
	for _, f := range report.Needs {
		errs = append(errs, f.Err)
	}
	return report, errors.Join(errs...)
}
