package sshure

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/internal/identity"
	"github.com/sshure/sshure/internal/login"
	"github.com/sshure/sshure/sshconfig"
)

// native logs in with x/crypto.
func (h *hop) native(ctx context.Context, conn net.Conn) (*link, error) {
	config := h.loginConfig()
	config.Password, config.Remembered = h.client.password(h.Target), h.client.supplied(h.Target) == nil
	session, err := h.handshake(ctx, conn, config)
	if err != nil {
		if slices.ContainsFunc(h.evidence.Offers, refusedPassword) {
			h.client.remember(h.Target, AskPassword, nil)
		}
		return nil, err
	}
	if typed := h.evidence.Typed; typed != nil {
		h.client.remember(h.Target, AskPassword, Password(typed()))
	}
	if h.check.Added() {
		h.trace.Note(h.host.Name, fmt.Sprintf("recorded the %s key of %s", h.evidence.Key.Type(), h.check.Name()))
	}

	l := &link{reached: h.Target, wire: session.Wire, binding: session.Binding, info: h.info()}
	l.info.RoundTrip = session.Wire.RoundTrip()
	if h.Settings.RekeyTime() > 0 {
		l.info.Warnings = append(l.info.Warnings, "the time in RekeyLimit"+at(h.Settings, sshconfig.RekeyLimit)+" has no effect: keys are renewed by volume alone")
	}
	none := make(chan *ssh.Request)
	close(none)
	l.ssh = ssh.NewClient(session.Conn, session.Channels, none)
	go h.serve(l, session)
	return l, nil
}

// handshake runs config over conn. As in ssh, ConnectTimeout lasts until the
// server has given its version.
func (h *hop) handshake(ctx context.Context, conn net.Conn, config login.Config) (session *login.Session, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	limit := h.connectLimit()
	timer := time.AfterFunc(limit, func() { cancel(timeUp(limit)) })
	defer timer.Stop()
	config.OnVersion = func() { timer.Stop() }
	session, h.evidence, err = login.Run(ctx, conn, config)
	return session, err
}

func (h *hop) loginConfig() login.Config {
	name, start := h.host.Name, time.Now()
	config := login.Config{
		Settings:          h.Settings,
		HostKeyAlgorithms: h.check.Algorithms(),
		Verify: func(remote net.Addr, key ssh.PublicKey) (bool, error) {
			if h.routeName() != "" {
				remote = nil
			}
			err := h.check.Verify(remote, key)
			return h.check.Suspect(), err
		},
		Keys:     h.sources(),
		LastKeys: h.keysAt,
		Only:     h.host.OnlyKey,
		Probe:    h.host.Probe,
		Skip:     h.skip,
		Foreign:  h.methodNeedsSSH,
		HaveSSH:  func() bool { return systemSSH() != "" },
		OnReady: func(e *login.Evidence) {
			h.trace.Handshake(name, Handshake{escape.Line(e.Version), e.Key, e.Algorithms, escapeAll(e.Methods), time.Since(start)})
		},
		OnOffer:  func(o *login.Offer) { h.trace.Attempt(name, attemptOf(o)) },
		OnBanner: func(text string) { h.trace.Banner(name, escape.Text(text)) },
		Note:     func(text string) { h.trace.Note(name, text) },
	}
	config.Keys.Pause = h.clock.pause
	if h.client.canAsk(h.Target) {
		config.Keys.Passphrase = h.askPassphrase
		config.Ask = func(ctx context.Context, method, question string, echo bool) (string, error) {
			if method == login.Password {
				return h.ask(ctx, AskPassword, question, echo)
			}
			return h.ask(ctx, AskChallenge, question, echo)
		}
	}
	return config
}

func (h *hop) sources() *identity.Sources {
	return &identity.Sources{Settings: h.Settings, Files: &h.client.keyFiles, Ours: h.ours, Inherited: h.inheritedAgent}
}

// serve keeps the link alive and answers the server's global requests, among them
// the list of host keys that x/crypto's client would discard.
func (h *hop) serve(l *link, session *login.Session) {
	done := make(chan struct{})
	defer close(done)
	if interval := h.keepAlive(); interval > 0 {
		go session.Wire.KeepAlive(session.Conn, interval, cmp.Or(h.Settings.Int(sshconfig.ServerAliveCountMax), 1), done)
	}
	updated := false
	for request := range session.Requests {
		_ = request.Reply(false, nil)
		if request.Type == "hostkeys-00@openssh.com" && !updated {
			updated = true
			l.updating.Lock()
			go func() {
				defer l.updating.Unlock()
				if err := h.check.Update(session.Conn, request.Payload); err != nil {
					h.trace.Note(h.host.Name, "UpdateHostKeys: "+escape.Line(err.Error()))
				}
			}()
		}
	}
}

func (h *hop) keepAlive() time.Duration {
	if !h.Settings.IsSet(sshconfig.ServerAliveInterval) {
		return max(0, cmp.Or(h.client.KeepAlive, defaultKeepAlive))
	}
	return h.Settings.Duration(sshconfig.ServerAliveInterval)
}

func escapeAll(texts []string) []string {
	out := make([]string, len(texts))
	for i, text := range texts {
		out[i] = escape.Line(text)
	}
	return out
}
