package access

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/sshd"
	"github.com/sshure/sshure/keyring"
)

// A Grant is one line of a key file.
type Grant struct {
	User        string   `json:"user"`
	Fingerprint string   `json:"fingerprint"`
	Type        string   `json:"type"`
	Comment     string   `json:"comment,omitempty"`
	Options     []string `json:"options,omitempty"`
	File        string   `json:"file"`
	Line        int      `json:"line"`
	// Role is what the key is to us, if anything: a [keyring.KeyState] for a
	// managed key, "bootstrap" or "rescue".
	Role string `json:"role,omitempty"`
}

// An Audit says who can log in to a host with a key.
type Audit struct {
	Grants []Grant `json:"authorized"`
	// Others names what may let in keys that Grants does not list: a CA, a
	// command, or a file that could not be read.
	Others []string `json:"other_sources,omitempty"`
}

// Who lists the keys that can log in to conn's account, or with sudo to any.
func Who(ctx context.Context, conn *sshure.Conn, sudo bool) (Audit, error) {
	ring, err := conn.Client().State()
	if err != nil {
		return Audit{}, err
	}
	record, err := ring.Get(ctx, conn.Target().Ref)
	if err != nil {
		return Audit{}, err
	}
	files, err := survey(ctx, conn, sudo, true)
	if err != nil {
		return Audit{}, err
	}
	audit := Audit{Grants: []Grant{}, Others: files.unseen()}
	for _, f := range files.all {
		for _, e := range f.content.Entries() {
			grant := Grant{f.account.Name, ssh.FingerprintSHA256(e.Key), e.Key.Type(), e.Comment, e.Options, f.path, e.Line, ""}
			if f.account.Name == files.self.Name {
				grant.Role = role(record, keyring.PublicKeyOf(e.Key))
			}
			audit.Grants = append(audit.Grants, grant)
		}
	}
	for _, account := range files.server.Accounts {
		audit.Others = noteSetting(audit.Others, files.server.Settings(account), "TrustedUserCAKeys")
	}
	return audit, nil
}

// unseen names the places that may hold keys and could not be looked into.
func (k *keyFiles) unseen() []string {
	var places []string
	for _, account := range k.server.Accounts {
		places = noteSetting(places, k.server.Settings(account), "AuthorizedKeysCommand")
	}
	for _, f := range k.all {
		if f.hidden() {
			places = append(places, f.path+", which is "+f.state)
		}
	}
	for _, path := range k.server.Unreadable {
		places = append(places, "a file named by "+path+", which cannot be read")
	}
	return places
}

func noteSetting(notes []string, settings *sshd.Settings, keyword string) []string {
	value := settings.Get(keyword)
	if note := fmt.Sprintf("%s %s (%s)", keyword, value, settings.Origin(keyword)); value != "" && !slices.Contains(notes, note) {
		return append(notes, note)
	}
	return notes
}

func role(r *keyring.Record, key keyring.PublicKey) string {
	switch {
	case r.Key(key) != nil:
		return string(r.Key(key).State)
	case slices.Contains(r.Rescue, key):
		return "rescue"
	case r.Bootstrap != nil && r.Bootstrap.Public == key:
		return "bootstrap"
	}
	return ""
}

// Unfinished describes what a run has left undone in the record of the host
// called name, each with the command that finishes it.
func Unfinished(r *keyring.Record, name string) []string {
	if c := r.Claim; c.Held() {
		return []string{fmt.Sprintf("%s is under way, by process %d on %s", c.Work, c.PID, c.Machine)}
	}
	var work []string
	for _, key := range r.In(keyring.Pending) {
		work = append(work, fmt.Sprintf("%s is not proven; repeat the command, or run sshure adopt %s", key.Public.Fingerprint(), name))
	}
	for _, key := range r.In(keyring.Retiring) {
		work = append(work, fmt.Sprintf("%s may still log in; repeat the command, or run sshure adopt %s", key.Public.Fingerprint(), name))
	}
	if b := r.Bootstrap; b != nil && b.State == keyring.Retiring {
		work = append(work, fmt.Sprintf("the bootstrap key %s may still log in; run sshure adopt --retire %s", b.Public.Fingerprint(), name))
	}
	if r.Guard != nil {
		work = append(work, fmt.Sprintf("the verdict of guard %s is not known; run sshure guard %s", r.Guard.ID, name))
	}
	return work
}

// authorities returns the files that name a CA which account trusts.
func (k *keyFiles) authorities(account sshd.Account) []string {
	var files []string
	if file := k.server.Settings(account).Get("TrustedUserCAKeys"); file != "" {
		files = append(files, file+" (TrustedUserCAKeys)")
	}
	for _, f := range k.of(account) {
		for _, entry := range f.content.Entries() {
			if entry.Options.Has("cert-authority") {
				files = append(files, fmt.Sprintf("%s:%d", f.path, entry.Line))
			}
		}
	}
	return files
}
