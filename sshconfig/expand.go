package sshconfig

import (
	"cmp"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"unicode"
)

// An expansion says what is replaced in a keyword's values.
type expansion uint8

const (
	asIs            expansion = iota
	asTilde                   // ~
	asText                    // tokens and variables
	asPath                    // all three
	asAssignment              // as text, after the =
	asRemoteCommand           // tokens
	asLocalCommand            // tokens and %T, for a shell
	asProxyCommand            // five tokens, for a shell
	asJumps                   // the same five, in each hop
)

// TokenScheme starts an IdentityFile that is no path, and in which % is no token. Red
// Hat's ssh takes such a URI for a key on a smart card.
const TokenScheme = "pkcs11:"

const proxyTokens = "hknpr"

// tokens gives the text of a % token, and whether there is such a token.
type tokens func(byte) (string, bool)

func only(letters string, all tokens) tokens {
	return func(c byte) (string, bool) {
		if strings.IndexByte(letters, c) < 0 {
			return "", false
		}
		return all(c)
	}
}

func (s *Settings) token(c byte) (string, bool) {
	switch c {
	case 'C':
		jump, _ := s.token('j')
		sum := sha1.Sum([]byte(s.local.host + s.HostName + strconv.Itoa(s.Port) + s.User + jump))
		return hex.EncodeToString(sum[:]), true
	case 'd':
		return s.local.home, true
	case 'h':
		return s.HostName, true
	case 'i':
		return s.local.uid, true
	case 'j':
		if hops := s.Jumps(); len(hops) > 0 {
			return hops[len(hops)-1].Host, true
		}
		return "", true
	case 'k':
		return cmp.Or(s.Get(HostKeyAlias), s.Host), true
	case 'L':
		short, _, _ := strings.Cut(s.local.host, ".")
		return short, true
	case 'l':
		return s.local.host, true
	case 'n':
		return s.Host, true
	case 'p':
		return strconv.Itoa(s.Port), true
	case 'r':
		return s.User, true
	case 'u':
		return s.local.user, true
	}
	return "", false
}

func (s *Settings) tokensWith(extra map[byte]string) tokens {
	return func(c byte) (string, bool) {
		if text, ok := extra[c]; ok {
			return text, true
		}
		return s.token(c)
	}
}

// Expand replaces ${VARIABLES}, the tokens that most keywords take, and those
// in extra. The result is not safe to give to a shell.
func (s *Settings) Expand(text string, extra map[byte]string) (string, error) {
	return expander{token: s.tokensWith(extra), variables: true}.expand(text)
}

// expandUser comes before the other values, which may hold the user as %r or %C.
func (s *Settings) expandUser() error {
	user, err := expander{token: only("dhijkLlnpu", s.token), variables: true}.expand(cmp.Or(s.Get(User), s.User))
	if err != nil || user == s.User {
		return nil // Before OpenSSH 10.0 a User has no tokens, so it is taken as written.
	}
	if err := checkUser(user); err != nil {
		return errorAt(s.Origin(User), "%w", err)
	}
	s.User = user
	return nil
}

// expandValues expands either the values that ssh expands on use, or the rest.
func (s *Settings) expandValues(onUse bool) error {
	for i := range specs {
		sp := &specs[i]
		if sp.expand == asIs || sp.is(late) != onUse {
			continue
		}
		set, isSet := s.set[sp.keyword]
		if !isSet || sp.keyword == LocalCommand && !s.Bool(PermitLocalCommand) {
			continue
		}
		values := make([]Value, 0, len(set.values))
		for _, v := range set.values {
			if sp.merge == addNew && isNone(v) {
				continue // It names no file, but still turns the defaults off.
			}
			if sp.keyword == IdentityFile && strings.HasPrefix(v.Text, TokenScheme) {
				values = append(values, v)
				continue
			}
			text, err := s.expandValue(sp.expand, v.Text)
			if err != nil {
				return errorAt(v.Origin, "%s: %w", sp.keyword, err)
			}
			values = append(values, Value{text, v.Origin})
		}
		s.set[sp.keyword] = setting{values, set.written, set.origin}
	}
	if onUse {
		return nil
	}
	return s.expandForwards()
}

func (s *Settings) expandValue(how expansion, text string) (string, error) {
	switch how {
	case asTilde, asPath:
		home, rest, err := cutHome(device(text), s.local.home)
		if err == nil && how == asPath {
			rest, err = s.Expand(rest, nil)
		}
		return home + rest, err
	case asAssignment:
		// Before OpenSSH 10.0 SetEnv has no tokens, so a value that does not expand is taken as written.
		name, value, _ := strings.Cut(text, "=")
		if value, err := s.Expand(value, nil); err == nil {
			text = name + "=" + value
		}
		return text, nil
	case asRemoteCommand:
		return expander{token: s.token}.expand(text)
	case asLocalCommand:
		return expander{token: s.tokensWith(map[byte]string{'T': "NONE"}), shell: true}.expand(text)
	case asProxyCommand:
		return expander{token: only(proxyTokens, s.token), shell: true}.expand(text)
	case asJumps:
		return s.expandJumps(text)
	default:
		return s.Expand(text, nil)
	}
}

// expandJumps expands hop by hop, so that a comma in a name cannot add one.
func (s *Settings) expandJumps(list string) (string, error) {
	var hops []string
	for _, hop := range jumps(list) {
		var userErr, hostErr error
		e := expander{token: only(proxyTokens, s.token)}
		hop.User, userErr = e.expand(hop.User)
		hop.Host, hostErr = e.expand(hop.Host)
		if err := cmp.Or(userErr, hostErr, hop.check()); err != nil {
			return "", err
		}
		if strings.Contains(hop.User, ",") {
			return "", fmt.Errorf("%q is not a valid user name for a jump host", hop.User)
		}
		hops = append(hops, hop.String())
	}
	return strings.Join(hops, ","), nil
}

func hasTokens(text string) bool { return strings.Contains(text, "%") || strings.Contains(text, "${") }

// An expander replaces tokens and variables in one pass, so that what it puts
// in is never read again.
type expander struct {
	token     tokens // nil: % is plain text
	variables bool
	shell     bool // the text is a command, in which names must stay text
}

func (e expander) expand(text string) (string, error) {
	if !hasTokens(text) {
		return text, nil
	}
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		switch {
		case e.variables && strings.HasPrefix(text[i:], "${"):
			name, _, closed := strings.Cut(text[i+2:], "}")
			value, isSet := os.LookupEnv(name)
			if !closed {
				return "", errors.New("a ${ is not closed")
			} else if !isSet {
				return "", fmt.Errorf("the variable ${%s} is not set", name)
			}
			out.WriteString(value)
			i += len(name) + 2
		case e.token == nil || text[i] != '%':
			out.WriteByte(text[i])
		case i+1 == len(text):
			return "", errors.New("a lone % at the end (write %% for a percent sign)")
		default:
			i++
			value, err := e.replace(text[i], out.String())
			if err != nil {
				return "", err
			}
			out.WriteString(value)
		}
	}
	return out.String(), nil
}

func (e expander) replace(c byte, before string) (string, error) {
	if c == '%' {
		return "%", nil
	}
	value, ok := e.token(c)
	if !ok {
		return "", fmt.Errorf("%%%c is not a token here (write %%%% for a percent sign)", c)
	}
	if e.shell && strings.IndexByte("hjknr", c) >= 0 {
		return shellText(value, openQuote(before))
	}
	return value, nil
}

// shellText returns a host or user name as it must be written inside the given
// quote. A name that could start a command is refused rather than escaped,
// since the command may hand it to a second shell. Real accounts have
// backslashes, spaces and a final $.
func shellText(name string, quote byte) (string, error) {
	if strings.ContainsAny(name, commandSyntax) || strings.Contains(strings.TrimSuffix(name, "$"), "$") ||
		strings.HasPrefix(name, "-") || strings.ContainsFunc(name, unicode.IsControl) {
		return "", fmt.Errorf("the name %q would be read as shell syntax", name)
	}
	special := `$\ *?[]#~!`
	switch {
	case quote == '\'' || runtime.GOOS == "windows":
		return name, nil
	case quote == '"':
		special = `$\`
	}
	var out strings.Builder
	for i := range len(name) {
		if strings.IndexByte(special, name[i]) >= 0 {
			out.WriteByte('\\')
		}
		out.WriteByte(name[i])
	}
	return out.String(), nil
}

// openQuote returns the quote that a shell is inside after reading command, or 0.
func openQuote(command string) (quote byte) {
	for i := 0; i < len(command); i++ {
		switch c := command[i]; {
		case c == '\\' && quote != '\'':
			i++
		case c == quote:
			quote = 0
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		}
	}
	return quote
}
