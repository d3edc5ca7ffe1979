package sshure

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/internal/login"
	"github.com/sshure/sshure/sshconfig"
)

// What PAM's modules say.
var (
	accountExpired = regexp.MustCompile(`(?i)account (has expired|is locked|locked)`)
	accessDenied   = regexp.MustCompile(`(?i)(access|permission) denied|not (allowed|authori[sz]ed)`)
)

// A refusal is the evidence of a login that got as far as credentials.
type refusal struct {
	*hop
	*login.Evidence
	offers []*login.Offer
	user   string
}

// diagnoseRefusal goes from what the evidence proves to what it merely suggests.
func (h *hop) diagnoseRefusal(err error) Diagnosis {
	r := refusal{h, h.evidence, slices.DeleteFunc(h.offers(), func(o *login.Offer) bool { return o.Probe }), h.Settings.User}
	var system *systemError
	if timedOut(err) && r.find(keptUsWaiting) == nil {
		return h.stalled()
	}
	for _, explain := range []func() Diagnosis{r.account, r.ending, r.secondFactor, r.knownKey, r.certificates, r.password, r.methods, r.unusable, r.bareRefusal} {
		if d := explain(); d.Cause != "" {
			if errors.As(err, &system) {
				d.Certain, d.Message = false, d.Message+"; "+system.Error()
			}
			return d
		}
	}
	d := Diagnosis{Cause: NoCredentials, Certain: true,
		Message: fmt.Sprintf("there is nothing to log in with: the server takes %s", strings.Join(r.Methods, ", ")),
		Fix:     "name a key with -i or IdentityFile, or load one with ssh-add"}
	switch keys := slices.Contains(r.Methods, login.PublicKey); {
	case keys && r.takesPasswords():
		d.Fix += ", or give a password with --password-file"
	case r.takesPasswords():
		d.Fix = "give a password with --password-file, or run from a terminal"
	case !keys:
		d.Fix = "turn that method on in ssh_config (GSSAPIAuthentication, which also needs kinit, or HostbasedAuthentication)"
	}
	if errors.As(err, &system) {
		d.Cause, d.Certain, d.Message = KeyRefused, false, system.Error()
	}
	return d
}

func (r refusal) find(match func(*login.Offer) bool) *login.Offer {
	if i := slices.IndexFunc(r.offers, match); i >= 0 {
		return r.offers[i]
	}
	return nil
}

func refusedKey(o *login.Offer) bool      { return o.Identity != nil && o.Refused }
func refusedPassword(o *login.Offer) bool { return o.Identity == nil && o.Refused }

// keptUsWaiting reports whether a time-out may be our own side's doing: an agent, a
// token or a password's command that did not answer.
func keptUsWaiting(o *login.Offer) bool {
	return o.Known && o.Err != nil || timedOut(o.Err) || o.Identity == nil && failedHere(o)
}

func failedHere(o *login.Offer) bool {
	return o.Err != nil && !errors.Is(o.Err, login.ErrMethod) && !errors.Is(o.Err, login.ErrUnanswered)
}

// chosen reports whether someone picked this key for the host.
func chosen(o *login.Offer) bool {
	return o.Identity != nil && (o.Identity.Origin != "" || o.Identity.Ours() && !o.Identity.Archived)
}

func refusedChoice(o *login.Offer) bool { return refusedKey(o) && chosen(o) }

func (r refusal) takesPasswords() bool {
	return slices.Contains(r.Methods, login.Password) || slices.Contains(r.Methods, login.Interactive)
}

func (r refusal) lookInside() string {
	return fmt.Sprintf("`sshure doctor %s --via USER` tells which, from inside, as any user who can log in", r.words())
}

// account reads what PAM says once a credential has passed.
func (r refusal) account() Diagnosis {
	switch {
	case r.find(func(o *login.Offer) bool { return errors.Is(o.Err, login.ErrExpired) }) != nil:
		return Diagnosis{Cause: PasswordExpired, Certain: true, Message: "the password of " + r.user + " has expired", Fix: "set a new one at the prompt of: ssh -t " + r.sshWords()}
	case accountExpired.MatchString(r.Notice):
		return Diagnosis{Cause: AccountLocked, Certain: true, Message: "the account is closed: " + quote(r.Notice), Fix: "on the host, as root: chage -E -1 " + escape.Word(r.user)}
	}
	last := r.find(func(o *login.Offer) bool {
		return (o.Signed || o.Identity == nil && o.Sent) && !o.Refused && !o.Accepted && o.Err == nil
	})
	fix := "wait if the host is booting or shutting down; otherwise remove /etc/nologin or /run/nologin there"
	switch {
	case accessDenied.MatchString(r.Notice) && r.Closed && last != nil:
		return Diagnosis{Cause: UserNotAllowed, Possible: []Cause{LoginDisabled, AccountLocked}, Message: "the host turns the account down: " + quote(r.Notice),
			Fix: "on the host, look at the account lines of /etc/pam.d/sshd and at the rules that they apply, such as /etc/security/access.conf"}
	case r.Notice != "" && r.Closed && last != nil:
		return Diagnosis{Cause: LoginDisabled, Certain: true, Message: "logins are switched off: " + quote(r.Notice), Fix: fix}
	case r.Notice != "" && r.find(refusedPassword) != nil:
		return Diagnosis{Cause: LoginDisabled, Possible: []Cause{PasswordRefused}, Message: "the server turns the login down: " + quote(r.Notice), Fix: fix}
	case r.Closed && last != nil:
		return Diagnosis{Cause: LoginDisabled, Possible: []Cause{UserNotAllowed, AccountLocked, ConnectionRefused},
			Message: "the connection was closed after the credential was sent, as it is when PAM turns an account down", Fix: "try again; if it repeats, " + r.lookInside()}
	}
	return Diagnosis{}
}

// ending covers a connection that ended before its credentials did.
func (r refusal) ending() Diagnosis {
	untried := 0
	for _, o := range r.offers {
		if !o.Sent && o.Err == nil {
			untried++
		}
	}
	switch {
	case r.Exhausted && untried > 0:
		return Diagnosis{Cause: TooManyKeys, Certain: true, Fix: r.chooseKeyFix(),
			Message: fmt.Sprintf("the limit of %d attempts on one connection was reached, with %d of %d credentials not yet offered", login.MaxRounds, untried, len(r.offers))}
	case r.TooMany() && untried > 0:
		return Diagnosis{Cause: TooManyKeys, Certain: true, Fix: r.chooseKeyFix(),
			Message: fmt.Sprintf("the server hung up at its MaxAuthTries, with %d of %d credentials not yet offered", untried, len(r.offers))}
	case !r.TooMany() && (r.Closed || r.Disconnect != "") && r.find(func(o *login.Offer) bool { return o.Refused }) == nil:
		return r.hungUp()
	case (r.Closed || r.Disconnect != "") && untried > 0:
		// Servers other than OpenSSH have words of their own for it, or none.
		return Diagnosis{Cause: TooManyKeys, Possible: []Cause{KeyRefused, ConnectionRefused}, Fix: r.chooseKeyFix(),
			Message: fmt.Sprintf("the server hung up with %d of %d credentials not yet offered", untried, len(r.offers))}
	}
	return Diagnosis{}
}

func (t *Target) chooseKeyFix() string {
	return "name the host's key in ssh_config with IdentityFile (its .pub, for a key in an agent) and IdentitiesOnly yes"
}

func (r refusal) secondFactor() Diagnosis {
	unanswered := r.find(func(o *login.Offer) bool {
		return o.Method == login.Interactive && errors.Is(o.Err, login.ErrUnanswered)
	})
	if unanswered != nil && !r.Partial() && r.client.password(r.Target) != nil && r.find(refusedPassword) == nil {
		return Diagnosis{Cause: SecondFactorRequired, Possible: []Cause{PasswordRefused},
			Message: "a password is not enough: " + quote(unanswered.Err.Error()), Fix: "run from a terminal to answer the server's prompt"}
	}
	if !r.Partial() || r.find(refusedPassword) != nil || r.find(func(o *login.Offer) bool { return o.Known && o.Err != nil }) != nil {
		return Diagnosis{}
	}
	d := Diagnosis{Cause: SecondFactorRequired, Certain: true,
		Message: "the server took the first credential, and also wants " + strings.Join(r.Remaining, " or "),
		Fix:     "run from a terminal to answer its prompt, or give a password with --password-file"}
	if slices.Equal(r.Remaining, []string{login.PublicKey}) {
		d.Message, d.Fix = "the server took the first credential, and also wants a further key", "name that key with -i or IdentityFile, or load it with ssh-add"
	}
	return d
}

// knownKey covers a key that the server said it would take.
func (r refusal) knownKey() Diagnosis {
	// tinysshd says that of every Ed25519 key.
	honest := !strings.Contains(r.Version, "tinyssh")
	if o := r.find(func(o *login.Offer) bool { return o.Known && o.Err != nil }); o != nil {
		d := r.broken(o)
		d.Certain = honest
		return d
	}
	o := r.find(func(o *login.Offer) bool { return o.Signed && o.Refused })
	switch {
	case o == nil || !honest:
		return Diagnosis{}
	case r.user == "root":
		return Diagnosis{Cause: RootLoginDisabled, Possible: []Cause{KeyRestricted, AccountLocked},
			Message: "the server knows the key and its signature is good, yet root may not log in",
			Fix:     "log in as another user with --sudo, or set PermitRootLogin prohibit-password in the host's sshd_config"}
	}
	return Diagnosis{Cause: KeyRefused, Possible: []Cause{KeyRestricted, AccountLocked, UserNotAllowed},
		Message: "the server knows " + o.Identity.Name + " and its signature is good, yet turns the login down", Fix: r.lookInside()}
}

func (r refusal) password() Diagnosis {
	if r.find(refusedPassword) == nil {
		return Diagnosis{}
	}
	d := Diagnosis{Cause: PasswordRefused, Possible: []Cause{NoSuchUser, UserNotAllowed, AccountLocked},
		Message: "the server refuses the password for " + r.user, Fix: "check the user and the password; if they are right, " + r.lookInside()}
	if r.user == "root" {
		d.Possible = []Cause{RootLoginDisabled, UserNotAllowed, AccountLocked}
		d.Message += ", as sshd does by default even when it is right"
	}
	return d
}

// methods covers credentials of a kind that the server does not take.
func (r refusal) methods() Diagnosis {
	ruledOut := func(method string) bool {
		return r.find(func(o *login.Offer) bool { return o.Method == method && errors.Is(o.Err, login.ErrMethod) }) != nil
	}
	takes := "it takes " + strings.Join(r.Methods, ", ")
	switch {
	case ruledOut(login.Password) && !r.takesPasswords() && r.find(refusedChoice) == nil:
		d := Diagnosis{Cause: PasswordNotAllowed, Certain: true, Message: "the server does not take passwords: " + takes,
			Fix: "name a key that the host knows with -i or IdentityFile, or load one with ssh-add"}
		if r.find(refusedKey) != nil {
			d.Certain, d.Possible = false, []Cause{KeyRefused}
		}
		return d
	case ruledOut(login.Password) && r.takesPasswords() && r.check.Suspect():
		return Diagnosis{Cause: HostKeyChanged, Certain: true, Message: "no password is sent to a host whose key has changed", Fix: r.replaceKeyFix()}
	case ruledOut(login.Password) && r.takesPasswords() && r.find(refusedKey) == nil:
		keyword := sshconfig.PasswordAuthentication
		if !slices.Contains(r.Methods, login.Password) {
			keyword = sshconfig.KbdInteractiveAuthentication
		}
		return Diagnosis{Cause: PasswordNotAllowed, Certain: true, Message: "the configuration rules out passwords", Fix: r.settingFix(keyword)}
	case ruledOut(login.PublicKey) && slices.Contains(r.Methods, login.PublicKey):
		return Diagnosis{Cause: PublicKeyNotAllowed, Certain: true, Message: "the configuration rules out keys", Fix: r.settingFix(sshconfig.PubkeyAuthentication)}
	case ruledOut(login.PublicKey) && r.find(func(o *login.Offer) bool { return o.Method == login.Password && o.Err != nil }) == nil:
		return Diagnosis{Cause: PublicKeyNotAllowed, Certain: true, Message: "the server does not take keys, or not first: " + takes,
			Fix: "give a password with --password-file, or set PubkeyAuthentication yes in the host's sshd_config"}
	}
	return Diagnosis{}
}

func (r refusal) settingFix(keyword sshconfig.Keyword) string {
	if at(r.Settings, keyword) == "" {
		keyword = sshconfig.PreferredAuthentications
	}
	return "change " + string(keyword) + at(r.Settings, keyword)
}

// unusable covers a credential that never reached the server. It is the cause
// unless a key that was picked for the host did, and was refused.
func (r refusal) unusable() Diagnosis {
	// Mending a key is no use where the server takes none.
	broken := func(o *login.Offer) bool {
		return failedHere(o) && (o.Identity == nil || slices.Contains(r.Methods, login.PublicKey))
	}
	o := cmp.Or(
		r.find(func(o *login.Offer) bool { return broken(o) && o.Identity == nil }),
		r.find(func(o *login.Offer) bool { return broken(o) && chosen(o) }),
		r.find(broken))
	if o == nil || o.Identity != nil && r.find(refusedChoice) != nil {
		return Diagnosis{}
	}
	d := r.broken(o)
	if r.find(refusedKey) != nil {
		d.Certain, d.Possible = false, []Cause{KeyRefused}
	}
	return d
}

func (r refusal) bareRefusal() Diagnosis {
	count := 0
	for _, o := range r.offers {
		if refusedKey(o) {
			count++
		}
	}
	if count == 0 {
		return Diagnosis{}
	}
	d := Diagnosis{Cause: KeyRefused, Message: fmt.Sprintf("the server refuses all %d keys for %s", count, r.user),
		Possible: []Cause{KeyNotAuthorized, NoSuchUser, BadPermissions, UserNotAllowed, KeyRestricted, AccountLocked},
		Fix:      "check the user and the key; " + r.lookInside()}
	if count == 1 {
		d.Message = "the server refuses the key for " + r.user
	}
	return d
}
