package sshure

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/internal/identity"
	"github.com/sshure/sshure/internal/login"
	"github.com/sshure/sshure/sshconfig"
)

// broken explains a credential that failed on our side.
func (h *hop) broken(o *login.Offer) Diagnosis {
	d := Diagnosis{Certain: true}
	id := o.Identity
	if id == nil {
		return Diagnosis{Cause: NoCredentials, Certain: true, Message: "there is no password to send: " + o.Err.Error(), Fix: "supply the host's password, or a key that it knows"}
	}
	path, where := escape.Word(id.Name), ""
	if id.Origin != "" {
		where = " (" + id.Origin + ")"
	}
	var format *identity.WrongFormatError
	switch {
	case errors.Is(o.Err, identity.ErrPassphrase):
		d.Cause, d.Message, d.Fix = KeyNeedsPassphrase, fmt.Sprintf("%s %v", id.Name, o.Err), "ssh-add "+path
	case errors.Is(o.Err, identity.ErrAgentRefused):
		d.Cause, d.Message = AgentRefused, "the agent lists "+id.Name+" but would not sign with it"
		d.Fix = "unlock the agent, confirm its prompt or touch the key; or load the key again without limits that rule out this host"
	case errors.As(o.Err, &format):
		d.Cause, d.Message = BadSignature, fmt.Sprintf("%s is signed with the wrong algorithm: %v", id.Name, o.Err)
		d.Fix = "ssh-add the plain key beside its certificate, upgrade the agent (OpenSSH 8.1 or later), or use an Ed25519 key"
	case errors.Is(o.Err, login.ErrBadSignature):
		d.Cause, d.Message = BadSignature, fmt.Sprintf("%s: %v", id.Name, o.Err)
		d.Fix = "load the key into the agent again, or use its file: the private key does not match the public one"
	case errors.Is(o.Err, login.ErrAlgorithm):
		d.Cause, d.Message = NoCommonAlgorithm, fmt.Sprintf("%s cannot be offered: %s", id.Name, attemptOf(o).Detail)
		d.Fix = fmt.Sprintf("use another type of key, or allow this one for the host in ssh_config%s: PubkeyAcceptedAlgorithms +%s", at(h.Settings, sshconfig.PubkeyAcceptedAlgorithms), id.Key.Type())
	case id.Kind == identity.Agent && id.Key == nil:
		d.Cause, d.Message = AgentUnreachable, fmt.Sprintf("the agent at %s does not answer", id.Name)
		d.Fix = `start one with eval "$(ssh-agent)" and ssh-add, or correct SSH_AUTH_SOCK`
		if where != "" {
			d.Fix = "start that agent, or correct IdentityAgent" + where
		}
	default:
		d.Cause, d.Message, d.Fix = KeyUnreadable, fmt.Sprintf("%s cannot be used: %v", id.Name, o.Err), unreadableFix(o.Err, path, where)
	}
	return d
}

func unreadableFix(err error, path, where string) string {
	switch {
	case errors.Is(err, identity.ErrExposed):
		return "chmod 600 " + path
	case errors.Is(err, identity.ErrPuTTY):
		return fmt.Sprintf("puttygen %s -O private-openssh -o NEW_FILE, and name that file%s", path, where)
	case errors.Is(err, identity.ErrNoPrivateKey):
		return "ssh-add its private key, or name that with IdentityFile" + where
	case errors.Is(err, identity.ErrForeign):
		return "ssh-add " + path
	case errors.Is(err, fs.ErrNotExist):
		return "correct the path" + where + ", or put the key there"
	case errors.Is(err, fs.ErrPermission):
		return "make " + path + " this user's own, with chown"
	}
	return "restore the file from a copy; ssh-keygen -y -f " + path + " tests it"
}
