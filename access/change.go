package access

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/keyring"
)

const (
	// lease is how long a controller that died on another machine blocks a host.
	// Safety does not rest on it: see change.update and change.remove.
	lease = time.Minute
	// grace bounds tidying up after the work has been cancelled.
	grace = 5 * time.Second
)

// A change is a run's work on one account of one host.
type change struct {
	*run
	host     sshure.Host
	ref      keyring.Ref
	indexes  []int // in the run's list of hosts
	aliases  []alias
	unusable error // why the work cannot start

	claim   keyring.Claim
	claimed bool
	record  *keyring.Record
	read    string    // the essence of the record before the login
	files   *keyFiles // holds the login that is kept throughout
	hostKey ssh.PublicKey
	login   sshure.Attempt        // what got that login in
	inherit func(*keyring.Record) // is made by the first update

	key      keyring.Key     // the managed key to end with; none when revoking
	survivor ssh.PublicKey   // the proven way in that stays; nil for a password
	old      []ssh.PublicKey // the keys to remove
	doubt    error           // about keys that were to go and could not be found

	report   Report
	warnings []string
	took     time.Duration
}

func (c *change) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(c.warnings, text) {
		c.warnings = append(c.warnings, text)
	}
}

// update edits the record under our claim, and extends the claim. It fails if
// another controller has touched the record since we read it, so that nothing
// acts on a stale plan, even after the claim has expired.
func (c *change) update(ctx context.Context, edit func(*keyring.Record)) error {
	record, err := c.ring.Update(ctx, c.record.Ref(), func(r *keyring.Record) error {
		fresh := r.Holds(c.claim) || r.Updated.Equal(c.record.Updated) ||
			!c.claimed && !slices.Equal(r.Names, c.record.Names) && essence(r) == c.read
		if err := r.Take(c.claim, lease); err != nil {
			return busy(r.Claim)
		}
		if !fresh {
			return fmt.Errorf("%w: another controller has just changed this host; run the command again", ErrBusy)
		}
		if !c.claimed {
			c.inherit(r)
		}
		edit(r)
		return nil
	})
	if err == nil {
		c.record, c.claimed = record, record.Holds(c.claim)
	}
	return err
}

// essence returns what a plan rests on. Names are no part of it, and the work on
// another host may take one away, as when two hosts have swapped theirs.
func essence(r *keyring.Record) string {
	rest := *r
	rest.Names, rest.Updated = nil, time.Time{}
	text, _ := json.Marshal(rest) //nolint:errchkjson // a record is stored as JSON
	return string(text)
}

func busy(claim *keyring.Claim) error {
	return fmt.Errorf("%w: %w", ErrBusy, &keyring.BusyError{Claim: *claim})
}

// renew keeps the claim from running out. Without a record there is none.
func (c *change) renew(ctx context.Context) error {
	if !c.claimed || time.Until(c.record.Claim.Expires) > lease/2 {
		return nil
	}
	return c.update(ctx, func(*keyring.Record) {})
}

// close gives up the login and the claim. If the claim cannot be released, it
// expires.
func (c *change) close(ctx context.Context) {
	c.hangUp()
	if c.claimed {
		c.claimed = false
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
		defer cancel()
		_, _ = c.ring.Update(ctx, c.record.Ref(), func(r *keyring.Record) error {
			r.Release(c.claim)
			return nil
		})
	}
}

func (c *change) hangUp() {
	if c.files != nil && c.files.conn != nil {
		_ = c.files.conn.Close()
		c.files.conn = nil
	}
}

// prove logs in again with key alone, and also asks the server about probe.
// That is free, since sshd penalises only a connection that ends without a
// login, but each refusal counts against MaxAuthTries.
func (c *change) prove(ctx context.Context, key ssh.PublicKey, probe ...ssh.PublicKey) (*sshure.Conn, error) {
	host := c.host
	if tries, _ := strconv.Atoi(c.files.server.Settings(c.files.self).Get("MaxAuthTries")); key != nil {
		host.Probe = probe[:max(0, min(len(probe), tries/2))]
	}
	conn, err := prove(ctx, c.client, host, c.hostKey, key, c.Sudo)
	if len(host.Probe) > 0 && len(attemptsOf(err)) > 0 && outcome(attemptsOf(err), key) == sshure.NotTried {
		return c.prove(ctx, key) // the server allows fewer tries than we could tell
	}
	if err == nil && key == nil && c.removes(acceptedKey(conn.Info()).Key) {
		return nil, errors.Join(errors.New("the login used a key that is to go"), conn.Close())
	}
	return conn, err
}

// removes reports whether the change takes away the way in that key gives.
func (c *change) removes(key ssh.PublicKey) bool {
	authority := key
	if cert := pubkey.Certificate(key); cert != nil {
		authority = cert.SignatureKey
	}
	return slices.ContainsFunc(c.old, func(old ssh.PublicKey) bool { return pubkey.Same(old, key) || pubkey.Same(old, authority) })
}

// unfinished adds to err what to do next.
func (c *change) unfinished(err error) error {
	return fmt.Errorf("%w; access is kept, and the same sshure %s command finishes the work", err, c.verb)
}
