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
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/internal/hostkey"
	"github.com/sshure/sshure/internal/identity"
	"github.com/sshure/sshure/internal/login"
	"github.com/sshure/sshure/internal/master"
	"github.com/sshure/sshure/internal/pubkey"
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

// needsSSH says why the login should go straight to the system's ssh, or "". A
// connection of our own first would count as a failed login.
func (h *hop) needsSSH(ctx context.Context) string {
	s := h.Settings
	var reason string
	switch {
	case s.Bool(sshconfig.GSSAPIKeyExchange) && h.host.HostKey == nil && h.hasTicket():
		reason = "GSSAPIKeyExchange is set" + at(s, sshconfig.GSSAPIKeyExchange)
	case s.Bool(sshconfig.VerifyHostKeyDNS) && !h.check.Known():
		reason = h.dnsReason()
	case h.host.OnlyKey != nil || len(h.host.Probe) > 0:
	case s.Bool(sshconfig.GSSAPIAuthentication) && s.Bool(sshconfig.GSSAPIDelegateCredentials) && h.hasTicket():
		// A key might get in, but would leave the session without its ticket.
		reason = "GSSAPIDelegateCredentials is set" + at(s, sshconfig.GSSAPIDelegateCredentials)
	case len(h.ours) > 0:
	case s.Get(sshconfig.PKCS11Provider) != "":
		reason = h.methodNeedsSSH([]string{login.PublicKey})
	default:
		reason = h.sources().ForeignFirst(ctx)
	}
	if reason == "" || systemSSH() == "" {
		return ""
	}
	return reason
}

func (h *hop) dnsReason() string {
	return "VerifyHostKeyDNS is set" + at(h.Settings, sshconfig.VerifyHostKeyDNS)
}

// dnsMayVouch reports whether err is the refusal of a host key that ssh would take
// on the word of a signed SSHFP record, whatever known_hosts says.
func (h *hop) dnsMayVouch(err error) bool {
	refusal, ok := errors.AsType[*hostkey.Error](err)
	return ok && refusal.Kind != hostkey.Revoked && refusal.Kind != hostkey.Weak &&
		h.host.HostKey == nil && h.Settings.Get(sshconfig.VerifyHostKeyDNS) == "yes"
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
	case slices.Contains(methods, "gssapi-with-mic") && s.Bool(sshconfig.GSSAPIAuthentication) && h.hasTicket():
		return "the server takes GSSAPI, and there is a Kerberos ticket"
	}
	return ""
}

// hasKerberosTicket guesses only where there is no klist to tell a stale ticket.
func hasKerberosTicket(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if err := exec.CommandContext(ctx, "klist", "-s").Run(); !errors.Is(err, exec.ErrNotFound) {
		return err == nil
	}
	_, err := os.Stat(fmt.Sprint("/tmp/krb5cc_", os.Getuid()))
	return err == nil || os.Getenv("KRB5CCNAME") != ""
}

// A systemError is a failure of the system's ssh, in its own words.
type systemError struct{ text string }

func (e *systemError) Error() string { return "ssh: " + e.text }

// system logs in with the system's ssh.
func (h *hop) system(ctx context.Context, conn net.Conn) (*link, error) {
	h.trace.SystemSSH(h.host.Name, escape.Line(h.reason))
	wire, only := login.Watch(conn), h.host.OnlyKey
	var passwordSent atomic.Bool
	config := master.Config{
		Program: systemSSH(), Args: h.systemArgs(), Route: wire, HostKey: h.host.HostKey, Probe: h.host.Probe,
		Agent: identity.AgentPath(h.Settings), Ask: h.answerSSH(ctx, &passwordSent),
	}
	if h.routeName() == "" && h.check.Exempt(conn.RemoteAddr()) {
		// ssh takes our route for a proxy, behind which no host is local.
		config.Args = append([]string{"-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null", "-oGlobalKnownHostsFile=/dev/null"}, config.Args...)
	}
	for _, id := range h.ours {
		if id.Err == nil && (only == nil || pubkey.Same(id.Key, only)) {
			config.Keys = append(config.Keys, id)
		}
	}
	if only != nil {
		known := h.identities(ctx)
		if i := slices.IndexFunc(known, func(id *identity.Identity) bool { return pubkey.Same(id.Key, only) }); i < 0 {
			config.Keys = append(config.Keys, identity.PublicOnly(only))
		} else if known[i].Kind == identity.File && !pubkey.IsCertificate(only) { // or an earlier file would log in first
			config.Args = append([]string{"-o", sshconfig.Option(sshconfig.IdentityFile, literal(known[i].Name))}, config.Args...)
		}
	}
	m, log, err := master.Start(ctx, config)
	e := h.readLog(ctx, wire.Opening(), log, err == nil)
	if err != nil {
		e.Closed = e.Methods != nil && !log.Denied() && ctx.Err() == nil
		if passwordSent.Load() {
			e.Offers = append(e.Offers, &login.Offer{Method: login.Password, Sent: true, Refused: log.Denied()})
		}
		if e.Key != nil && strings.Contains(string(log), "Host key verification failed") {
			if problem := h.check.Inspect(nil, e.Key); problem != nil {
				return nil, problem
			}
		}
		return nil, errors.Join(&systemError{log.Complaints()}, err)
	}
	// ssh cannot be held to one key, so a proof goes by the one that it names.
	other := func(o *login.Offer) bool { return o.Identity == nil || !o.Probe && !pubkey.Same(o.Identity.Key, only) }
	if only != nil && !slices.ContainsFunc(e.Offers, func(o *login.Offer) bool { return o.Accepted && !other(o) }) {
		e.Offers = slices.DeleteFunc(e.Offers, other)
		return nil, errors.Join(login.ErrRefused, m.Close())
	}
	l := &link{reached: h.Target, master: m, wire: m.Wire, ssh: ssh.NewClient(m, m.Channels, m.Requests), info: h.info()}
	l.info.SystemSSH, l.info.Interactive, l.info.RoundTrip = escape.Line(h.reason), true, wire.RoundTrip()
	l.info.Suspect = log.Suspect()
	return l, nil
}

// systemArgs gives ssh what it would not find in its own configuration.
func (h *hop) systemArgs() []string {
	s := h.Settings
	var args []string
	if strings.Contains(s.User, "%") {
		args = append(args, "-l", s.User) // Releases differ on a % in -o User.
	}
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
	if h.host.HostKey != nil && s.Get(sshconfig.KnownHostsCommand) != "" {
		option("KnownHostsCommand=none")
	}
	if s.Get(sshconfig.CanonicalizeHostname) == "yes" && s.Get(sshconfig.ProxyCommand) == "" && len(s.Jumps()) == 0 {
		// ssh takes our route for a proxy, behind which "yes" leaves names alone.
		option("CanonicalizeHostname=always")
	}
	if path := identity.AgentPath(s); path != "" && s.Get(sshconfig.ForwardAgent) == "yes" {
		// The agent that holds our keys ends with the login, and is not for the host.
		option(sshconfig.Option(sshconfig.ForwardAgent, literal(path)))
	}
	for _, override := range h.query.Overrides {
		option(override.Line)
	}
	if len(h.ours) > 0 && !s.IsSet(sshconfig.IdentityFile) {
		// Naming our keys switches off the default ones.
		for _, path := range s.List(sshconfig.IdentityFile) {
			option(sshconfig.Option(sshconfig.IdentityFile, literal(path)))
		}
	}
	option(fmt.Sprint("ServerAliveInterval=", int(h.keepAlive().Seconds())))
	return append(args, "--", h.query.Host)
}

// answerSSH gives the host's password to the first prompt for it, and any other
// prompt to the user. It sets sent once a password has gone to ssh.
func (h *hop) answerSSH(ctx context.Context, sent *atomic.Bool) func(string) (string, error) {
	password := h.client.password(h.Target)
	return func(prompt string) (answer string, err error) {
		switch {
		case strings.HasPrefix(prompt, "Enter passphrase for"):
			return h.ask(ctx, AskPassphrase, prompt, false)
		case strings.HasPrefix(prompt, "The authenticity of host"):
			return h.ask(ctx, AskHostKey, prompt, true)
		case !login.AsksForPassword(prompt):
			return h.ask(ctx, AskChallenge, prompt, false)
		case password != nil:
			answer, err = password(ctx)
			password = nil
		default:
			answer, err = h.ask(ctx, AskPassword, prompt, false)
		}
		if err == nil {
			sent.Store(true)
		}
		return answer, err
	}
}
