// Package access changes who can log in to hosts, without locking their owner
// out: at every instant the keyring holds a way in that works now, or will
// within a bounded time without help.
//
// [Adopt], [Rotate] and [Revoke] are one state machine. A key is stored before a
// host gets it, proven by a new login before another is removed, and archived
// rather than deleted. A run may die at any point, and running it again
// finishes the work.
//
//	for result := range access.Rotate(ctx, client, hosts, access.Options{}) {
//		fmt.Println(result.Host.Name, result.Status(), result.Err)
//	}
//
// [Guard] covers every other change that could shut us out, such as one to
// sshd or the firewall: the host undoes it by itself unless a new login
// confirms it. [Wait] and [Reboot] return once a host takes logins again.
package access

import (
	"context"
	_ "embed"
	"errors"
	"iter"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/authkeys"
)

// Errors to test for with [errors.Is].
var (
	// ErrBusy marks a host that another controller or an open guard is changing.
	ErrBusy = errors.New("busy")
	// ErrReadOnly marks a host with no key file that would take a key and keep it.
	ErrReadOnly = errors.New("no key file can be changed")
	// ErrNotRevoked marks a key that was to go and may still log in.
	ErrNotRevoked = errors.New("not revoked")
)

//go:embed lock.sh
var lockScript string

// Options adjust [Adopt], [Rotate] and [Revoke]. The client's Pace says how the
// work spreads over hosts.
type Options struct {
	// Sudo reads and edits key files as root, and makes sudo part of each proof.
	// Revoke then covers every account.
	Sudo bool
	// DryRun logs in and reports what would happen, but changes nothing.
	DryRun bool
	// Retire makes Adopt remove the key that let the first adoption in.
	Retire bool
	// Rescue lists keys to install beside the managed one, whose private halves
	// are kept elsewhere.
	Rescue []authkeys.Entry
	// Expiry says what becomes of an expiry-time on the line that is replaced.
	Expiry Expiry
	// Consent is asked, once, before a keyring in its default location becomes
	// the only way in to a host. That folder may be inside a throw-away
	// container, so without Consent such a change is refused.
	Consent func(ctx context.Context, question string) error
}

// Expiry is a decision about an expiry-time option. Keeping it ends our access
// on that date, and dropping it widens the access that we were given, so until
// there is a decision no key is retired.
type Expiry string

// The decisions.
const (
	KeepExpiry Expiry = "keep"
	DropExpiry Expiry = "drop"
)

// A Report says what was done on one host, or would be by a dry run.
type Report struct {
	DryRun bool `json:"dry_run,omitempty"`
	// Key is the fingerprint of the managed key, and PrivateKey its path or URL.
	Key        string `json:"key,omitempty"`
	PrivateKey string `json:"private_key,omitempty"`
	// Installed is the file on the host that got new lines, if one did, and Rescue
	// the fingerprints of the rescue keys among them.
	Installed string    `json:"installed,omitempty"`
	Rescue    []string  `json:"rescue,omitempty"`
	Removed   []Removal `json:"removed,omitempty"`
}

// A Removal is what became of one key in one account.
type Removal struct {
	Key   string   `json:"key"` // its fingerprint
	User  string   `json:"user"`
	Files []string `json:"files"` // those that it was taken out of
	// Refused is true once the server has been seen to refuse the key.
	Refused bool `json:"refused"`
	// KeptBy says what keeps the key alive, or will bring it back.
	KeptBy string `json:"kept_by,omitempty"`
}

// Adopt gives each host a managed key and proves it. A host that has one keeps
// it.
func Adopt(ctx context.Context, client *sshure.Client, hosts []sshure.Host, opts Options) iter.Seq[sshure.Result[Report]] {
	return (&run{Options: opts, client: client, verb: adopt}).all(ctx, hosts)
}

// Rotate replaces each host's managed key, and sees the old one refused.
func Rotate(ctx context.Context, client *sshure.Client, hosts []sshure.Host, opts Options) iter.Seq[sshure.Result[Report]] {
	opts.Retire = false
	return (&run{Options: opts, client: client, verb: rotate}).all(ctx, hosts)
}

// Revoke removes keys from each host, once another way in is proven, and sees
// them refused.
func Revoke(ctx context.Context, client *sshure.Client, hosts []sshure.Host, keys KeySet, opts Options) iter.Seq[sshure.Result[Report]] {
	return (&run{Options: opts, client: client, verb: revoke, revoked: keys}).all(ctx, hosts)
}
