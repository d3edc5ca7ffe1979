package access

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sshure/sshure"
)

// Wait tries a host until a new login works and runs a command, or ctx ends. The
// caller closes the connection.
//
// Refused logins are tried again, since a new machine may not have its keys
// yet, but ever more rarely. What waiting cannot cure ends it at once: a host
// key that is not trusted, or a credential of ours that is unusable.
func Wait(ctx context.Context, client *sshure.Client, host sshure.Host) (*sshure.Conn, error) {
	return waitFor(ctx, false, func(ctx context.Context) (*sshure.Conn, error) {
		return prove(ctx, client, host, host.HostKey, nil, false)
	})
}

func waitFor(ctx context.Context, interactive bool, login func(context.Context) (*sshure.Conn, error)) (*sshure.Conn, error) {
	var r redial
	var last error
	for ctx.Err() == nil {
		conn, err := r.try(ctx, interactive, login)
		if err == nil || waitIsHopeless(err) {
			return conn, err
		}
		// A try that was cut short or held back says less than the one before.
		if last == nil || ctx.Err() == nil && !errors.Is(err, sshure.Throttled) {
			last = err
		}
		r.pause(ctx, err)
	}
	if last == nil {
		return nil, context.Cause(ctx)
	}
	return nil, fmt.Errorf("stopped waiting: %w", last)
}

func waitIsHopeless(err error) bool {
	var login *sshure.LoginError
	return errors.As(err, &login) && slices.Contains([]sshure.Cause{
		sshure.HostKeyUnknown, sshure.HostKeyChanged, sshure.HostKeyRevoked, sshure.NoCommonAlgorithm,
		sshure.NoCredentials, sshure.KeyUnreadable, sshure.KeyNeedsPassphrase, sshure.AgentUnreachable,
		sshure.AgentRefused, sshure.BadSignature, sshure.CertificateExpired,
	}, login.Cause)
}

// A redial paces the logins to a host that is expected back.
type redial struct{ misses, refusals, timeouts int }

// try makes one login. It gives up early at first, since a packet sent to a host
// that was down is sent again ever more rarely, but leaves a person their time.
func (r *redial) try(ctx context.Context, interactive bool, login func(context.Context) (*sshure.Conn, error)) (*sshure.Conn, error) {
	if interactive {
		return login(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(min(r.timeouts+1, 6))*5*time.Second)
	defer cancel()
	conn, err := login(ctx)
	if err != nil && ctx.Err() != nil {
		r.timeouts++
	}
	return conn, err
}

// pause waits after a failed login: briefly if the server was not reached, and
// long after a refusal, which sshd and fail2ban hold against us.
func (r *redial) pause(ctx context.Context, err error) {
	pause := min(100*time.Millisecond<<min(r.misses, 5), 2*time.Second)
	if redialUnreached(err) {
		r.misses++
	} else {
		pause = time.Duration([]int{1, 3, 9, 20, 30}[min(r.refusals, 4)]) * time.Second
		r.refusals++
	}
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	}
}

// redialUnreached reports whether a login failed without being refused.
func redialUnreached(err error) bool {
	var need *sshure.NeedError
	var login *sshure.LoginError
	if !errors.As(err, &login) {
		return !errors.As(err, &need)
	}
	return login.Cause.Unreached()
}

var errSilent = errors.New("the host does not answer")

// unlessSilent returns what run does, or errSilent if that takes longer than
// patience. It leaves run to end with its connection: stopping a remote command
// would wait on the same silent link.
func unlessSilent(ctx context.Context, patience time.Duration, run func(context.Context) ([]byte, error)) ([]byte, error) {
	type answer struct {
		out []byte
		err error
	}
	answered := make(chan answer, 1)
	go func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience+time.Minute)
		defer cancel()
		out, err := run(ctx)
		answered <- answer{out, err}
	}()
	select {
	case a := <-answered:
		return a.out, a.err
	case <-time.After(patience):
		return nil, errSilent
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
