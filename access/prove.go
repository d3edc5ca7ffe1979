package access

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/pubkey"
)

// prove shows that a login works now, and returns it for the caller to close.
// Each part rules out a false pass: a shared connection outlives sshd, another
// signer hides a refusal of only (which may be nil), another machine can take
// over the address, and a forced command exits 0 without echoing the nonce that
// every command carries.
func prove(ctx context.Context, client *sshure.Client, host sshure.Host, hostKey, only ssh.PublicKey, sudo bool) (*sshure.Conn, error) {
	host.HostKey, host.OnlyKey = hostKey, only
	conn, err := client.LoginHost(ctx, host)
	if err != nil {
		return nil, err
	}
	cmd := conn.Line(ctx, "exit 0")
	cmd.Sudo = sudo
	if err := cmd.Run(); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// acceptedKey returns the credential that a login got in with, a key if it used one.
func acceptedKey(info sshure.Info) sshure.Attempt {
	if info.Credential.Key == nil { // a password may have been the second factor
		for _, attempt := range info.Attempts {
			if attempt.Key != nil && attempt.Outcome == sshure.Accepted {
				return attempt
			}
		}
	}
	return info.Credential
}

// outcome returns what became of key among attempts.
func outcome(attempts []sshure.Attempt, key ssh.PublicKey) sshure.Outcome {
	for _, attempt := range attempts {
		if pubkey.Same(attempt.Key, key) {
			return attempt.Outcome
		}
	}
	return sshure.NotTried
}

// attemptsOf returns the attempts of a login that the host itself turned down.
func attemptsOf(err error) []sshure.Attempt {
	if login, ok := errors.AsType[*sshure.LoginError](err); ok && !login.Jump {
		return login.Attempts
	}
	return nil
}

// despite explains a failed proof. The host was reached before, so the result
// carries the diagnosis without counting as unreachable.
func despite(err error, what, aftermath string) error {
	login, ok := errors.AsType[*sshure.LoginError](err)
	if !ok {
		return fmt.Errorf("%s: %w; %s", what, err, aftermath)
	}
	d := login.Diagnosis
	d.Message = what + ": " + d.Message + "; " + aftermath
	return &sshure.NeedError{Diagnosis: d}
}
