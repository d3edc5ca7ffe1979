package sshure

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/keyring"
	"github.com/sshure/sshure/sshconfig"
)

// A Prompt is a question for the user.
type Prompt struct {
	Kind PromptKind
	// Hop is the host whose login asks.
	Hop string
	// Text is the whole question, escaped.
	Text string
	// Echo reports whether the answer may be shown as it is typed.
	Echo bool
}

// A PromptKind says what a [Prompt] asks for.
type PromptKind int

// The kinds of prompt.
const (
	AskPassphrase PromptKind = iota
	AskPassword
	// AskChallenge is a keyboard-interactive question from the server.
	AskChallenge
	// AskHostKey is answered with "yes", or with the key's fingerprint.
	AskHostKey
	AskSudo
)

var errNoPrompt = errors.New("nobody can be asked")

func (c *Client) canAsk(t *Target) bool {
	return c.Prompt != nil && !t.quiet && !t.Settings.Bool(sshconfig.BatchMode)
}

func (c *Client) ask(ctx context.Context, t *Target, kind PromptKind, text string, echo bool) (string, error) {
	if !c.canAsk(t) {
		return "", errNoPrompt
	}
	select {
	case c.asking <- struct{}{}:
		defer func() { <-c.asking }()
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
	return c.Prompt(ctx, Prompt{Kind: kind, Hop: t.host.Name, Text: escape.Text(text), Echo: echo})
}

func (h *hop) ask(ctx context.Context, kind PromptKind, text string, echo bool) (string, error) {
	defer h.clock.pause()()
	return h.client.ask(ctx, h.Target, kind, text, echo)
}

func (h *hop) askPassphrase(ctx context.Context, path string, try func(string) bool) error {
	for range h.Settings.Int(sshconfig.NumberOfPasswordPrompts) {
		passphrase, err := h.ask(ctx, AskPassphrase, fmt.Sprintf("Enter passphrase for key '%s': ", path), false)
		if err != nil || passphrase == "" || try(passphrase) {
			return err
		}
	}
	return nil
}

func (h *hop) askHostKey(ctx context.Context, question, fingerprint string) (bool, error) {
	for range 3 {
		answer, err := h.ask(ctx, AskHostKey, question, true)
		switch answer = strings.TrimSpace(answer); {
		case err == nil && (strings.EqualFold(answer, "yes") || answer == fingerprint):
			return true, nil
		case err != nil, answer == "", strings.EqualFold(answer, "no"), strings.HasPrefix(answer, "SHA256:"):
			return false, nil
		}
		question = "Please type 'yes', 'no' or the fingerprint: "
	}
	return false, nil
}

// password returns the host's password: the one supplied, or the one that the
// user typed for an earlier login to the same account. It is nil for neither.
func (c *Client) password(t *Target) Secret {
	if password := c.supplied(t); password != nil {
		return password
	}
	return c.recall(t, AskPassword)
}

func (c *Client) supplied(t *Target) Secret {
	if t.host.Password != nil || t.jump {
		return t.host.Password
	}
	return c.Password
}

// remember keeps a typed password, or forgets it if password is nil.
func (c *Client) remember(t *Target, kind PromptKind, password Secret) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.typed[t.typedKey(kind)] = password
}

// A typedKey goes by the host's place in the keyring, which a guard's new port or
// address does not change.
type typedKey struct {
	keyring.Ref
	kind PromptKind
}

func (t *Target) typedKey(kind PromptKind) typedKey {
	key := typedKey{t.Ref, kind}
	key.Name = ""
	return key
}

func (c *Client) recall(t *Target, kind PromptKind) Secret {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.typed[t.typedKey(kind)]
}

// sudoPassword returns the password to give sudo, and whether there is one.
func (c *Conn) sudoPassword(ctx context.Context) (string, bool, error) {
	secret := c.target.host.SudoPassword
	if secret == nil {
		secret = c.client.password(c.target)
	}
	if secret == nil {
		secret = c.client.recall(c.target, AskSudo)
	}
	switch {
	case c.info.Suspect, secret == nil && !c.client.canAsk(c.target):
		return "", false, nil
	case secret == nil:
		question := fmt.Sprintf("[sudo] password for %s on %s: ", c.target.Settings.User, c.target.host.Name)
		password, err := c.client.ask(ctx, c.target, AskSudo, question, false)
		if err == nil {
			c.client.remember(c.target, AskSudo, Password(password))
		}
		return password, err == nil, ctx.Err()
	}
	password, err := secret(ctx)
	return password, err == nil, err
}
