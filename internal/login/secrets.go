package login

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/sshconfig"
)

// maxChallenges ends a server's endless questions.
const maxChallenges = 32

// Reasons why a password or a keyboard-interactive exchange ended on our side.
var (
	ErrUnanswered = errors.New("nothing to answer with")
	ErrExpired    = errors.New("the server wants the password changed")
	errFlood      = fmt.Errorf("%w: the server's questions do not end", ErrUnanswered)
)

var (
	// account is user@host, whose words say nothing of what is asked.
	account      = regexp.MustCompile(`\S+@\S+`)
	changePrompt = regexp.MustCompile(`(?i)\b(new|current|old)\b\W*(\w+ )?password`)
	factorPrompt = regexp.MustCompile(`(?i)(^|\s)(code|passcode|token|otp|totp|pin|yubikey|one.time)\b`)
)

// AsksForPassword reports whether question asks for the login's password, and not
// for a new one or another factor.
func AsksForPassword(question string) bool {
	question = account.ReplaceAllString(question, "")
	return strings.Contains(strings.ToLower(question), "password") && !changePrompt.MatchString(question) && !factorPrompt.MatchString(question)
}

// secrets counts the tries of each password method.
type secrets struct {
	passwords, exchanges, challenges int
	// stuck is set once a further keyboard-interactive try would go the same way.
	stuck bool
	typed string
}

// tries is how often a method may be tried: a supplied password once, and a
// person as often as NumberOfPasswordPrompts says.
func (h *handshake) tries() int {
	if h.Password != nil || h.Ask == nil {
		return 1
	}
	return h.Settings.Int(sshconfig.NumberOfPasswordPrompts)
}

func (h *handshake) nextPassword() ssh.AuthMethod {
	if h.passwords >= h.tries() || h.Password == nil && h.Ask == nil {
		return nil
	}
	h.passwords++
	o := &Offer{Method: Password}
	var password string
	if h.Password != nil {
		password, o.Err = h.Password(h.ctx)
	} else {
		password, o.Err = h.ask(o, fmt.Sprintf("%s@%s's password: ", h.Settings.User, h.Settings.HostName), false)
		h.typed = password
	}
	if o.Err != nil {
		h.passwords = h.tries()
		h.skip(o)
		return nil
	}
	o.Sent = true
	h.begin(o)
	return ssh.Password(password)
}

// nextInteractive is tried even with nothing to answer, since a server may ask
// nothing.
func (h *handshake) nextInteractive() ssh.AuthMethod {
	if h.exchanges >= h.tries() || h.stuck {
		return nil
	}
	h.exchanges++
	o := &Offer{Method: Interactive}
	h.begin(o)
	supplied := h.Password
	answer := func(intro, question string, echo, lone bool) (string, error) {
		// A lone hidden question is taken for the password in any language.
		isPassword := !echo && (AsksForPassword(question) || lone && !factorPrompt.MatchString(question))
		switch {
		case changePrompt.MatchString(account.ReplaceAllString(question, "")):
			if h.Ask == nil || h.Password != nil {
				return "", ErrExpired
			}
			isPassword, h.typed = false, ""
		case isPassword && supplied != nil:
			defer func() { supplied = nil }()
			return supplied(h.ctx)
		}
		text, err := h.ask(o, fmt.Sprintf("%s(%s@%s) %s", intro, h.Settings.User, h.Settings.HostName, question), echo)
		if errors.Is(err, ErrUnanswered) {
			err = fmt.Errorf("%w: the server asks %.200q", ErrUnanswered, strings.TrimSpace(question))
		}
		if isPassword && AsksForPassword(question) {
			h.typed = text
		}
		return text, err
	}
	return ssh.KeyboardInteractive(func(name, instruction string, questions []string, echos []bool) ([]string, error) {
		if h.challenges += max(1, len(questions)); h.challenges > maxChallenges {
			o.Err = errFlood
			return nil, o.Err
		}
		intro := strings.TrimSpace(name + "\n" + instruction)
		if intro != "" {
			intro += "\n"
		}
		if len(questions) == 0 && intro != "" {
			o.Err = h.banner(intro)
		}
		answers := make([]string, len(questions))
		for i, question := range questions {
			if answers[i], o.Err = answer(intro, question, echos[i], len(questions) == 1); o.Err != nil {
				break
			}
			intro, o.Sent = "", true
		}
		return answers, o.Err
	})
}

func (h *handshake) ask(o *Offer, question string, echo bool) (string, error) {
	if h.Ask == nil {
		return "", ErrUnanswered
	}
	answer, err := h.Ask(h.ctx, o.Method, question, echo)
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrUnanswered, err)
	}
	o.Asked = true
	return answer, nil
}

func (h *handshake) settleSecret(o *Offer) {
	if o.Method == Interactive && !o.Accepted && (o.Err != nil || !o.Sent) {
		h.stuck = true
		if o.Err == nil {
			o.Err = ErrMethod
		}
	}
	if h.Remembered && h.Password != nil && o.Sent && !o.Accepted && o.Err == nil {
		h.Password, h.passwords, h.exchanges = nil, 0, 0
	}
	if typed := h.typed; o.Accepted && typed != "" {
		h.Typed = func() string { return typed }
	}
	h.typed = ""
}
