// Package login makes one SSH connection with x/crypto, and keeps the evidence
// that explains a failure. It is the only code that knows that client's quirks.
package login

import (
	"context"
	"errors"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/identity"
	"github.com/sshure/sshure/sshconfig"
)

// The methods of RFC 4252 and RFC 4256.
const (
	PublicKey   = "publickey"
	Password    = "password"
	Interactive = "keyboard-interactive"
)

const maxBanner = 1 << 20

// Config says how to log in.
type Config struct {
	Settings          *sshconfig.Settings
	HostKeyAlgorithms []string
	// Verify checks the host's key. A suspect host gets no password.
	Verify func(remote net.Addr, key ssh.PublicKey) (suspect bool, err error)

	Keys *identity.Sources
	// LastKeys, if set, is asked for more keys once those have run out.
	LastKeys func(ctx context.Context, hostKey ssh.PublicKey) []*identity.Identity
	// Only, if set, is the key that must be accepted.
	Only ssh.PublicKey
	// Probe holds keys to ask about first, and never sign with.
	Probe []ssh.PublicKey
	// Skip holds keys not to offer, because an earlier connection dealt with them.
	Skip []ssh.PublicKey
	// Password is the host's password, if one was supplied.
	Password func(context.Context) (string, error)
	// Remembered marks a Password that was typed earlier, and may have held a
	// one-time code. If it is refused, the user is asked.
	Remembered bool
	// Ask puts a question of the given method to the user. It may be nil.
	Ask func(ctx context.Context, method, question string, echo bool) (string, error)
	// Foreign says why the system's ssh could log in by one of these methods, or
	// "". HaveSSH reports whether there is such an ssh.
	Foreign func(methods []string) string
	HaveSSH func() bool

	// OnVersion is called when the server starts its version line.
	OnVersion func()
	// OnReady is called when the server has listed its methods, or has asked for none.
	OnReady  func(*Evidence)
	OnOffer  func(*Offer)
	OnBanner func(string)
	Note     func(string)
}

// Evidence is what one connection showed.
type Evidence struct {
	Opening
	Key        ssh.PublicKey
	Trusted    bool
	Algorithms ssh.NegotiatedAlgorithms
	// Methods are those offered at first, and Remaining those offered last.
	Methods, Remaining []string
	Offers             []*Offer
	// Banner came before any credential, and Notice after one.
	Banner, Notice string
	// Disconnect is the server's reason for hanging up.
	Disconnect string
	// Closed means that the far end dropped the connection with no such reason.
	Closed bool
	// Exhausted means that we gave up after [MaxRounds] attempts.
	Exhausted bool
	// NeedsSSH says why the system's ssh could go further.
	NeedsSSH string
	// Typed is the password that the user typed, if the server took it.
	Typed func() string
}

// TooMany reports whether the server hung up at its MaxAuthTries.
func (e *Evidence) TooMany() bool {
	return strings.Contains(strings.ToLower(e.Disconnect), "too many authentication failures")
}

// TurnedAway reports whether sshd dropped the connection unheard. From 9.8 on it
// has the same words for MaxStartups and for a ban.
func (e *Evidence) TurnedAway() bool {
	return e.Version == "" && (strings.Contains(e.Preamble, "Exceeded MaxStartups") || strings.Contains(e.Preamble, "Not allowed at this time"))
}

// Partial reports whether the server took any credential.
func (e *Evidence) Partial() bool {
	return slices.ContainsFunc(e.Offers, func(o *Offer) bool { return o.Accepted })
}

// An Offer is one credential, and how far it got.
type Offer struct {
	Method string
	// Probe marks a key that was only asked about.
	Probe bool
	// Identity is nil for passwords.
	Identity *identity.Identity
	// Sent means that the server saw it, Known that it said it would take the key,
	// and Signed that it was given a signature made with Algorithm.
	Sent, Known, Signed bool
	Algorithm           string
	Accepted, Refused   bool
	// Asked means that the user had to answer something.
	Asked bool
	// Err is what went wrong on our side.
	Err  error
	Took time.Duration
}

// A Session is a connection that has logged in.
type Session struct {
	Conn     ssh.Conn
	Channels <-chan ssh.NewChannel
	Requests <-chan *ssh.Request
	Wire     *Wire
	Binding  *identity.Binding
}

// ErrRefused means that every credential was dealt with, and none got in.
var ErrRefused = errors.New("no credential got in")

// ErrUnproven means that the server let us in without the key that was to be proved.
var ErrUnproven = errors.New("the login did not need the key")

// ErrEndlessBanner means that the server sent more than a megabyte of text.
var ErrEndlessBanner = errors.New("the server's banner does not end")

type handshake struct {
	Config
	Evidence
	ctx              context.Context
	wire             *Wire
	suspect, flooded bool
	rounds
	keyQueue
	secrets
}

// Run logs in over conn, which it closes on failure. The evidence is never nil.
func Run(ctx context.Context, conn net.Conn, config Config) (*Session, *Evidence, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	h := &handshake{Config: config, ctx: ctx, wire: Watch(conn)}
	clientConfig := &ssh.ClientConfig{
		User:            config.Settings.User,
		ClientVersion:   "SSH-2.0-sshure",
		HostKeyCallback: h.hostKey,
		BannerCallback:  h.banner,
		AuthCallback:    h.nextRound,
	}
	if clientConfig.Config, clientConfig.HostKeyAlgorithms = h.transportConfig(); h.NeedsSSH != "" {
		return nil, &h.Evidence, errors.Join(errors.New(h.NeedsSSH), conn.Close())
	}

	stop := context.AfterFunc(ctx, func() { _ = h.wire.Close() })
	c, channels, requests, err := ssh.NewClientConn(&pastPreamble{Wire: h.wire, found: config.OnVersion}, config.Settings.HostName, clientConfig)
	if err == nil {
		if h.Methods == nil {
			h.ready(c, c.(ssh.AlgorithmsConnMetadata).Algorithms(), nil)
		}
		h.settle(true)
		if h.Only != nil && !h.proven() {
			err = errors.Join(ErrUnproven, c.Close())
		}
	}
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		h.explain(err)
		return nil, &h.Evidence, err
	}
	return &Session{c, channels, requests, h.wire, h.binding}, &h.Evidence, nil
}

func (h *handshake) hostKey(_ string, remote net.Addr, key ssh.PublicKey) (err error) {
	if h.Trusted {
		// x/crypto calls again only for a key that differs from the first.
		return errors.New("the host's key changed in the middle of the connection")
	}
	h.Opening, h.Key = h.wire.Opening(), key
	if reason := h.foreignHostKey(); reason != "" && h.HaveSSH() {
		h.NeedsSSH = reason
		return errors.New(reason)
	}
	h.suspect, err = h.Verify(remote, key)
	h.Trusted = err == nil
	return err
}

// ready records what the key exchange and the first request have shown.
func (h *handshake) ready(conn ssh.ConnMetadata, algorithms ssh.NegotiatedAlgorithms, methods []string) {
	h.Methods, h.Algorithms = append([]string{}, methods...), algorithms
	h.binding = &identity.Binding{HostKey: h.HostKey, SessionID: conn.SessionID(), Signature: h.Signature}
	h.OnReady(&h.Evidence)
}

func (h *handshake) banner(text string) error {
	if len(h.Banner)+len(h.Notice)+len(text) > maxBanner {
		h.flooded = true
		return ErrEndlessBanner
	}
	if h.Methods == nil {
		h.Banner += text
	} else {
		h.Notice += text
	}
	h.OnBanner(text)
	return nil
}

// disconnectText matches the text of x/crypto's unexported disconnect error, which
// TestDisconnectReason pins.
var disconnectText = regexp.MustCompile(`ssh: disconnect, reason \d+: (".*")`)

// DisconnectReason returns the server's words if err says that it hung up, or "".
func DisconnectReason(err error) (reason string) {
	if m := disconnectText.FindStringSubmatch(err.Error()); m != nil {
		reason, _ = strconv.Unquote(m[1])
	}
	return reason
}

func (h *handshake) explain(err error) {
	if h.Key == nil {
		h.Opening = h.wire.Opening()
		if h.NeedsSSH = h.foreignHostKey(); strings.Contains(err.Error(), "overflow reading version string") {
			h.NeedsSSH = "the server's version line is longer than 255 bytes"
		}
	}
	h.Disconnect = DisconnectReason(err)
	h.Closed = h.Disconnect == "" && !errors.Is(err, ErrRefused) && h.wire.failed.Load()
	var negotiation *ssh.AlgorithmNegotiationError
	if errors.As(err, &negotiation) {
		h.NeedsSSH = h.foreignAlgorithm(negotiation)
	}
	if h.Methods != nil {
		h.abandon()
	}
	if h.TooMany() {
		// ssh would have tried GSSAPI and host-based logins before the keys.
		h.handOver()
	}
}
