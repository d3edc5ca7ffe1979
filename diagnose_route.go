package sshure

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/budget"
	"github.com/sshure/sshure/internal/login"
	"github.com/sshure/sshure/internal/transport"
	"github.com/sshure/sshure/sshconfig"
)

// The words of the C library, which is all that a jump host reports.
var (
	noName   = regexp.MustCompile(`(?i)name or service|name resolution|nodename|no address associated|does not resolve`)
	noAnswer = regexp.MustCompile(`(?i)timed out|no route|unreachable|host is down`)
)

// diagnoseDial explains a failure to reach the port.
func (h *hop) diagnoseDial(err error) Diagnosis {
	var (
		dns     *net.DNSError
		channel *ssh.OpenChannelError
		need    *NeedError
	)
	from, text := "", err.Error()
	if errors.As(err, &channel) {
		from, text = " from "+h.routeName(), channel.Message
	}
	switch proxied := h.through == nil && h.routeName() != ""; {
	case errors.As(err, &need):
		return need.Diagnosis
	case errors.Is(err, budget.ErrSilent), timedOut(err) && !errors.As(err, &dns):
		return Diagnosis{Cause: ConnectionTimeout, Certain: true, Message: h.address() + " does not answer", Fix: h.timeoutFix()}
	case proxied:
		return h.diagnoseProxy(err)
	case channel != nil && channel.Reason == ssh.Prohibited:
		d := forwardingProhibited(h.routeName(), h.address())
		d.Message = "the jump host does not forward connections to this host"
		return d
	case errors.As(err, &dns), channel != nil && noName.MatchString(text):
		d := Diagnosis{Cause: NameNotFound, Certain: true, Message: fmt.Sprintf("the name %s is not found%s", h.Settings.HostName, from),
			Fix: "correct the name" + at(h.Settings, sshconfig.HostName) + ", or give the host a HostName in ssh_config"}
		if dns != nil && !dns.IsNotFound {
			d.Certain, d.Message = false, fmt.Sprintf("the name %s could not be looked up: %s", h.Settings.HostName, dns.Err)
			d.Fix += "; if it is right, check this machine's DNS"
		}
		return d
	case errors.Is(err, transport.ErrRefused), channel != nil && strings.Contains(text, "refused"):
		return Diagnosis{Cause: ConnectionRefused, Certain: true, Message: h.address() + " refuses the connection" + from,
			Fix: "start sshd on the host, or correct the port" + at(h.Settings, sshconfig.Port) + h.movedHint()}
	case noAnswer.MatchString(text):
		return Diagnosis{Cause: ConnectionTimeout, Certain: true, Message: fmt.Sprintf("%s cannot be reached%s: %s", h.address(), from, noAnswer.FindString(text)), Fix: h.timeoutFix()}
	case h.through != nil:
		return Diagnosis{Cause: ProxyFailed, Certain: true, Message: fmt.Sprintf("%s could not connect to %s: %s", h.routeName(), h.address(), quote(text)),
			Fix: fmt.Sprintf("check that %s can reach %s", h.routeName(), h.address())}
	}
	return Diagnosis{Cause: ConnectionRefused, Message: "no connection: " + text, Fix: "check the address, and AddressFamily and BindAddress in: sshure config " + h.words()}
}

func (t *Target) timeoutFix() string {
	return "check that the host is up, that its address is right" + at(t.Settings, sshconfig.HostName) + ", and that no firewall drops the connection" + t.movedHint()
}

// movedHint names a saved route that a flag or the inventory overrules.
func (t *Target) movedHint() string {
	if lines := routeOptions(t.outranked); len(lines) > 0 {
		return "; the saved state has a newer route, which the flags or the inventory overrule: " + strings.Join(lines, ", ")
	}
	return ""
}

func (h *hop) diagnoseProxy(err error) Diagnosis {
	d := Diagnosis{Cause: ProxyFailed, Certain: true, Message: "the proxy failed: " + err.Error(), Fix: "check the proxy's address, and that it can reach " + h.address()}
	if h.proxy == nil {
		return d
	}
	d.Fix = "run the ProxyCommand" + at(h.Settings, sshconfig.ProxyCommand) + " by hand: it must print the server's SSH-2.0 line"
	switch stderr, status := h.proxy.Report(); {
	case stderr != "":
		d.Message = "the ProxyCommand failed: " + quote(stderr[max(0, len(stderr)-maxQuote):])
	case status >= 0:
		d.Message = fmt.Sprintf("the ProxyCommand ended with status %d before the server spoke", status)
	}
	return d
}

// diagnoseHandshake explains a failure before the server listed its methods.
func (h *hop) diagnoseHandshake(err error) Diagnosis {
	e := h.evidence
	var (
		negotiation *ssh.AlgorithmNegotiationError
		system      *systemError
	)
	switch {
	case errors.As(err, &negotiation):
		return h.diagnoseAlgorithms(negotiation)
	case e.NeedsSSH != "":
		return Diagnosis{Cause: NoCommonAlgorithm, Certain: true, Message: e.NeedsSSH}
	case e.TurnedAway():
		return Diagnosis{Cause: Throttled, Certain: true, Message: "the server turns this address away for now: " + quote(e.Preamble),
			Fix: "wait a minute and stop whatever fails to log in from this address; the server's MaxStartups and PerSourcePenalties set the limits"}
	case e.Version == "" && h.proxy != nil && !timedOut(err) && e.Preamble == "":
		return h.diagnoseProxy(err)
	case e.Version == "" && e.Preamble != "":
		return Diagnosis{Cause: NotSSH, Certain: true, Message: fmt.Sprintf("%s is not an SSH server: it says %s", h.address(), quote(e.Preamble)),
			Fix: "correct the port" + at(h.Settings, sshconfig.Port) + h.movedHint()}
	case timedOut(err):
		return h.stalled()
	case e.Version == "":
		return Diagnosis{Cause: NotSSH, Possible: []Cause{Throttled, ConnectionRefused}, Message: h.address() + " closed the connection without a word",
			Fix: "check the port" + at(h.Settings, sshconfig.Port) + "; if it is sshd's, look for a ban on this address, or a forwarder whose host is down"}
	case errors.As(err, &system) && strings.Contains(system.text, "Unable to negotiate"):
		return Diagnosis{Cause: NoCommonAlgorithm, Certain: true, Message: system.Error(), Fix: "allow one of the server's algorithms for this host in ssh_config"}
	case e.Closed || e.Disconnect != "":
		return h.hungUp()
	}
	return Diagnosis{Cause: NotSSH, Message: fmt.Sprintf("%s does not keep to the SSH protocol: %s", h.address(), quote(strings.TrimPrefix(err.Error(), "ssh: handshake failed: "))),
		Fix: "check the port" + at(h.Settings, sshconfig.Port) + ", and compare with: ssh -v " + h.sshWords()}
}

func (h *hop) stalled() Diagnosis {
	d := Diagnosis{Cause: ConnectionTimeout, Certain: true, Fix: "check the host's load and the network, or allow more time with --timeout"}
	switch e := h.evidence; {
	case e.Version == "":
		d.Message, d.Fix = h.address()+" takes the connection but says nothing", "check that the port is sshd's"+at(h.Settings, sshconfig.Port)+", and that the host is not overloaded or still booting"
	case e.Methods == nil:
		d.Message = "the server fell silent during the key exchange"
	default:
		d.Message = "the server fell silent during the login"
	}
	if h.proxy != nil {
		if stderr, _ := h.proxy.Report(); stderr != "" {
			d.Message += "; the ProxyCommand said " + quote(stderr)
		}
	}
	return d
}

func (h *hop) hungUp() Diagnosis {
	d := Diagnosis{Cause: ConnectionRefused, Possible: []Cause{Throttled}, Message: "the connection was closed in the middle of the login",
		Fix: "try again; if it repeats, sshd's log on the host says why"}
	if reason := h.evidence.Disconnect; reason != "" {
		d.Message = "the server ended the login: " + quote(reason)
	}
	return d
}

func (h *hop) diagnoseAlgorithms(e *ssh.AlgorithmNegotiationError) Diagnosis {
	offered := func(names []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return strings.HasPrefix(name, "ext-info-") || strings.HasPrefix(name, "kex-strict-")
		})
	}
	theirs := offered(e.RequestedAlgorithms)
	d := Diagnosis{Cause: NoCommonAlgorithm, Certain: true, Fix: "upgrade the server's SSH",
		Message: fmt.Sprintf("no %s algorithm in common: the server offers %s, and we allow %s", e.What, quote(strings.Join(theirs, " ")), quote(strings.Join(offered(e.SupportedAlgorithms), " ")))}
	if keyword := login.Keyword(e); keyword != "" && len(theirs) > 0 {
		d.Fix = fmt.Sprintf("enable a current algorithm on the server, or add this for the host in ssh_config%s: %s +%s", at(h.Settings, keyword), keyword, theirs[0])
	}
	if h.host.HostKey != nil && login.Keyword(e) == sshconfig.HostKeyAlgorithms {
		d.Cause, d.Message = HostKeyChanged, "the server has no key of the pinned key's type"
		d.Fix = "find out whether the host was reinstalled or another machine answers, before pinning its new key"
	}
	return d
}
