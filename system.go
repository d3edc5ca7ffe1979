package sshure

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/internal/identity"
	"github.com/sshure/sshure/internal/login"
	"github.com/sshure/sshure/internal/master"
	"github.com/sshure/sshure/sshconfig"
)

// systemSSH returns the ssh that can run as a master, or "".
func systemSSH() string {
	if runtime.GOOS == "windows" {
		return ""
	}
	program, _ := master.Find()
	return program
}

// configNeedsSSH says why only the system's ssh can do as the settings ask, or "".
func (h *hop) configNeedsSSH() string {
	s := h.Settings
	var keyword sshconfig.Keyword
	switch {
	case s.Bool(sshconfig.GSSAPIKeyExchange) && hasKerberosTicket():
		keyword = sshconfig.GSSAPIKeyExchange
	case s.Get(sshconfig.VerifyHostKeyDNS) == "yes" && !h.check.Known():
		keyword = sshconfig.VerifyHostKeyDNS
	}
	if keyword == "" || systemSSH() == "" {
		return ""
	}
	return string(keyword) + " is set" + at(s, keyword)
}

// methodNeedsSSH says why the system's ssh could log in by one of the server's
// methods when our credentials have not, or "".
func (h *hop) methodNeedsSSH(methods []string) string {
	s := h.Settings
	switch {
	case slices.Contains(methods, login.PublicKey) && s.Get(sshconfig.PKCS11Provider) != "":
		return "PKCS11Provider is set" + at(s, sshconfig.PKCS11Provider)
	case slices.Contains(methods, "hostbased") && s.Bool(sshconfig.HostbasedAuthentication):
		return "the server takes host-based logins"
	case slices.Contains(methods, "gssapi-with-mic") && s.Bool(sshconfig.GSSAPIAuthentication) && hasKerberosTicket():
		return "the server takes GSSAPI, and there is a Kerberos ticket"
	}
	return ""
}

func hasKerberosTicket() bool {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	_, err := os.Stat(fmt.Sprint("/tmp/krb5cc_", os.Getuid()))
	return err == nil || os.Getenv("KRB5CCNAME") != "" || exec.CommandContext(ctx, "klist", "-s").Run() == nil
}

// A systemError is a failure of the system's ssh, in its own words.
type systemError struct{ text string }

func (e *systemError) Error() string { return "ssh: " + e.text }

// system logs in with the system's ssh.
func (h *hop) system(ctx context.Context, conn net.Conn) (*link, error) {
	h.trace.SystemSSH(h.host.Name, escape.Line(h.reason))
	wire, only := login.Watch(conn), h.host.OnlyKey
	config := master.Config{
		Program: systemSSH(), Args: h.systemArgs(), Route: wire, HostKey: h.host.HostKey,
		Agent: identity.AgentPath(h.Settings), Ask: h.answerSSH(ctx),
	}
	for _, id := range h.ours {
		if id.Err == nil && (only == nil || identity.Same(id.Key, only)) {
			config.Keys = append(config.Keys, id)
		}
	}
	if only != nil && !slices.ContainsFunc(h.identities(), func(id *identity.Identity) bool { return identity.Same(id.Key, only) }) {
		config.Keys = append(config.Keys, identity.PublicOnly(only))
	}
	m, log, err := master.Start(ctx, config)
	e := h.readLog(wire.Opening(), log, err == nil)
	if err != nil {
		if e.Key != nil && strings.Contains(string(log), "Host key verification failed") {
			if problem := h.check.Inspect(nil, e.Key); problem != nil {
				return nil, problem
			}
		}
		return nil, errors.Join(&systemError{log.Complaints()}, err)
	}
	// ssh cannot be held to one key, so a proof goes by the one that it names.
	other := func(o *login.Offer) bool { return o.Identity == nil || !identity.Same(o.Identity.Key, only) }
	if only != nil && !slices.ContainsFunc(e.Offers, func(o *login.Offer) bool { return o.Accepted && !other(o) }) {
		e.Offers = slices.DeleteFunc(e.Offers, other)
		return nil, errors.Join(login.ErrRefused, m.Close())
	}
	l := &link{reached: h.Target, master: m, wire: m.Wire, ssh: ssh.NewClient(m, m.Channels, m.Requests), info: h.info()}
	l.info.SystemSSH, l.info.Interactive = escape.Line(h.reason), true
	l.info.Suspect = strings.Contains(string(log), "REMOTE HOST IDENTIFICATION HAS CHANGED")
	return l, nil
}

// systemArgs gives ssh what it would not find in its own configuration.
func (h *hop) systemArgs() []string {
	s := h.Settings
	var args []string
	if h.configFile != "" {
		args = append(args, "-F", h.configFile)
	}
	option := func(line string) { args = append(args, "-o", line) }
	if h.client.AcceptNew && s.Get(sshconfig.StrictHostKeyChecking) == "ask" {
		option("StrictHostKeyChecking=accept-new")
	}
	switch password := h.client.password(h.Target) != nil; {
	case password && !h.client.canAsk(h.Target):
		option("BatchMode=no")
		option("NumberOfPasswordPrompts=1")
	case !h.client.canAsk(h.Target):
		option("BatchMode=yes")
	}
	for _, override := range h.query.Overrides {
		option(override.Line)
	}
	if len(h.ours) > 0 && s.Origin(sshconfig.IdentityFile) == (sshconfig.Origin{}) {
		// Naming our keys switches off the default ones.
		for _, path := range s.List(sshconfig.IdentityFile) {
			option(sshconfig.Option(sshconfig.IdentityFile, literal(path)))
		}
	}
	option(fmt.Sprint("ServerAliveInterval=", int(h.keepAlive().Seconds())))
	return append(args, "--", h.query.Host)
}

// answerSSH gives the host's password to the first prompt for it, and any other
// prompt to the user.
func (h *hop) answerSSH(ctx context.Context) func(string) (string, error) {
	password := h.client.password(h.Target)
	return func(prompt string) (string, error) {
		switch {
		case strings.HasPrefix(prompt, "Enter passphrase for"):
			return h.ask(ctx, AskPassphrase, prompt, false)
		case strings.HasPrefix(prompt, "The authenticity of host"):
			return h.ask(ctx, AskHostKey, prompt, true)
		case password != nil && login.AsksForPassword(prompt):
			defer func() { password = nil }()
			return password(ctx)
		}
		return h.ask(ctx, AskChallenge, prompt, false)
	}
}

// identities lists the keys that ssh may offer, without the means to sign.
func (h *hop) identities() []*identity.Identity {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	sources := identity.Sources{Settings: h.Settings, Files: &h.client.keyFiles, Ours: h.ours}
	return append(sources.First(), sources.Rest(ctx, nil)...)
}

// readLog turns ssh's log into evidence.
func (h *hop) readLog(opening login.Opening, log master.Log, in bool) *login.Evidence {
	e := &login.Evidence{Opening: opening, Methods: log.Methods()}
	e.Key, _ = ssh.ParsePublicKey(opening.HostKey)
	e.Trusted, e.Remaining = e.Methods != nil, e.Methods
	known := h.identities()
	if only := h.host.OnlyKey; only != nil {
		known = slices.Insert(known, 0, identity.PublicOnly(only))
	}
	keys, method := log.Keys(), log.Method()
	for i, key := range keys {
		id := identity.Identity{Kind: identity.File, Name: key.Name}
		for _, other := range known {
			if other.Key != nil && ssh.FingerprintSHA256(identity.Plain(other.Key)) == key.Fingerprint && identity.IsCertificate(other.Key) == key.Certificate {
				id = *other
			}
		}
		accepted := in && (key.Partial || i == len(keys)-1 && key.Known && method == login.PublicKey && !log.Guessed())
		o := &login.Offer{Method: login.PublicKey, Identity: &id, Sent: true, Known: key.Known, Accepted: accepted, Refused: !key.Known}
		if key.Known && !accepted && id.Kind == identity.Memory {
			o.Err = identity.ErrNoPrivateKey
		}
		e.Offers = append(e.Offers, o)
	}
	if in && method != login.PublicKey {
		e.Offers = append(e.Offers, &login.Offer{Method: method, Sent: true, Accepted: true})
	}
	for _, o := range e.Offers {
		h.trace.Attempt(h.host.Name, attemptOf(o))
	}
	h.evidence = e
	return e
}
