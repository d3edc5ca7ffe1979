package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/knownhosts"
)

// explainable lists the causes that a look from inside can sharpen.
var explainable = []sshure.Cause{
	sshure.KeyRefused, sshure.PasswordRefused, sshure.PasswordNotAllowed, sshure.TooManyKeys, sshure.RootLoginDisabled,
	sshure.CertificatePrincipal, sshure.CertificateRefused, sshure.LoginDisabled,
}

// explain logs in to host as via, and returns refusal with what that shows.
func explain(ctx context.Context, client *sshure.Client, host sshure.Host, via string, refusal *sshure.LoginError) *sshure.LoginError {
	if refusal.Jump || !slices.Contains(explainable, refusal.Cause) {
		return refusal
	}
	sharper := *refusal
	d, err := lookInside(ctx, client, host, via, refusal)
	switch failed, noLogin := errors.AsType[*sshure.LoginError](err); {
	case noLogin:
		sharper.Message += escape.Line(fmt.Sprintf("; no look from inside, since %s cannot log in either: %s", via, failed.Message))
	case err != nil:
		sharper.Message += escape.Line(fmt.Sprintf("; the look from inside as %s failed: %v", via, err))
	case d.Certain || !refusal.Certain:
		sharper.Diagnosis = *d
	}
	return &sharper
}

func lookInside(ctx context.Context, client *sshure.Client, host sshure.Host, via string, refusal *sshure.LoginError) (*sshure.Diagnosis, error) {
	target, err := client.Resolve(ctx, host)
	if err != nil {
		return nil, err
	}
	user := target.Settings.User
	host.As, host.OnlyKey = via, nil
	conn, err := client.LoginHost(ctx, host)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	ctx, cancel := limit(ctx, client)
	defer cancel()
	// Only passwordless sudo is used: the password at hand is not this account's.
	_, err = output(conn.Shell(ctx, `[ "$(id -u)" = 0 ] || sudo -n /bin/sh -c :`))
	sudo := err == nil
	v, err := look(ctx, conn, user, sudo)
	if err != nil {
		return nil, err
	}
	if v.settings == nil {
		return found(sshure.NoSuchUser, "log in as another user (-l), or on the host: useradd -m "+escape.Word(user), "the host has no account %s", user), nil
	}
	d := v.accountProblem(refusal)
	if d == nil {
		d = v.credentialProblem(refusal.Attempts, readRevoked(ctx, conn, v.settings.List("RevokedKeys"), sudo))
	}
	if d == nil {
		return v.nothingFound(refusal.Diagnosis, via, sudo), nil
	}
	if len(v.server.Unreadable) > 0 {
		d.Certain = false
		d.Message += escape.Line("; " + via + " cannot read " + v.server.Unreadable[0] + ", so sshd's settings may differ")
	}
	return d, nil
}

// accountProblem finds what shuts the account out whatever it offers.
func (v *view) accountProblem(refusal *sshure.LoginError) *sshure.Diagnosis {
	name, quoted := v.account.Name, escape.Word(v.account.Name)
	root := v.settings.Get("PermitRootLogin")
	byPassword := refusal.Cause == sshure.PasswordRefused
	switch rule := v.settings.Excludes(); {
	case !v.expires.IsZero() && time.Now().After(v.expires):
		return found(sshure.AccountLocked, "on the host: chage -E -1 "+quoted, "the account %s expired on %s", name, v.expires.Format(time.DateOnly))
	case v.password == "locked" && v.server.OpenSSH && v.settings.Get("UsePAM") != "yes":
		return found(sshure.AccountLocked, "on the host: usermod -p '*' "+quoted+" (keys then work, and no password does)",
			"the account %s is locked by a ! in /etc/shadow, and without PAM that blocks keys too", name)
	case v.shell == "missing" && v.settings.Get("ChrootDirectory") == "":
		return found(sshure.UserNotAllowed, "on the host: usermod -s /bin/sh "+quoted, "the shell of %s, %s, does not exist", name, v.account.Shell)
	case v.shell == "unlisted" && v.dropbear:
		return found(sshure.UserNotAllowed, "on the host, add "+v.account.Shell+" to /etc/shells", "Dropbear refuses %s, whose shell is not in /etc/shells", name)
	case rule != "":
		d := found(sshure.UserNotAllowed, "on the host, change "+rule+" at "+v.origin(rule)+" and reload sshd", "%s shuts out %s", v.setting(rule), name)
		// USER@HOST may match by a name that only the host's DNS knows.
		d.Certain = v.settings.Get("UseDNS") != "yes" || !strings.Contains(v.settings.Get(rule), "@")
		return d
	case v.account.UID == 0 && v.server.OpenSSH && (root == "no" || root == "forced-commands-only" || root != "yes" && byPassword):
		fix := "log in as another user and use --sudo, or change PermitRootLogin (" + v.origin("PermitRootLogin") + ")"
		if root == "prohibit-password" {
			fix = "give root a key that is in " + strings.Join(v.keyFiles, " or ")
		}
		return found(sshure.RootLoginDisabled, fix, "%s refuses this login of %s", v.setting("PermitRootLogin"), name)
	case byPassword && v.password == "locked":
		return found(sshure.AccountLocked, "on the host: passwd "+quoted, "the password of %s is locked", name)
	case byPassword && v.password == "none":
		return found(sshure.PasswordRefused, "use a key, or on the host: passwd "+quoted, "the account %s has no password", name)
	}
	return nil
}

// nothingFound returns the first diagnosis with what the look has ruled out.
func (v *view) nothingFound(d sshure.Diagnosis, via string, sudo bool) *sshure.Diagnosis {
	if d.Certain {
		return &d
	}
	d.Possible = slices.DeleteFunc(slices.Clone(d.Possible), func(c sshure.Cause) bool {
		return sudo || c == sshure.NoSuchUser || c == sshure.UserNotAllowed && len(v.server.Unreadable) == 0
	})
	switch {
	case d.Cause == sshure.PasswordRefused && sudo:
		d.Message += escape.Line("; the account exists and may log in, so the password is probably wrong")
		d.Fix = escape.Line("check the password, or on the host: passwd " + escape.Word(v.account.Name))
	case sudo:
		d.Message += "; sshd's settings, the account and its key files show no reason"
		d.Fix = "reload sshd if its settings were edited, and read its log: journalctl -u ssh -u sshd"
	default:
		d.Message += escape.Line(fmt.Sprintf("; the account exists, but %s has no passwordless sudo and sees no reason", via))
		d.Fix = "give --via root, or a user with passwordless sudo"
	}
	return &d
}

// A revocations is one of sshd's RevokedKeys files. Its list is nil if sshd cannot use it.
type revocations struct {
	path string
	list *knownhosts.Revocations
}

// readRevoked leaves out the files that are out of sight.
func readRevoked(ctx context.Context, conn *sshure.Conn, paths []string, sudo bool) (files []revocations) {
	for _, path := range paths {
		cmd := conn.Command(ctx, "cat", "--", path)
		cmd.Sudo = sudo
		if text, err := output(cmd); err == nil {
			list, _ := knownhosts.ParseRevocations(path, []byte(text))
			files = append(files, revocations{path, list})
		} else if sudo && errors.As(err, new(*sshure.ExitError)) {
			files = append(files, revocations{path: path})
		}
	}
	return files
}
