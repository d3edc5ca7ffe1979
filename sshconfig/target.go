package sshconfig

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"unicode"
)

// commandSyntax can end a quote or start a command in a shell.
const commandSyntax = "'`\";&<>|(){}"

// A Target is a host as a person names it. User and Port are zero if not given.
type Target struct {
	User, Host string
	Port       int
}

// ParseTarget reads [user@]host[:port] or ssh://[user@]host[:port]. An IPv6
// address needs brackets only before a port. A name that could be read as a
// flag or as shell syntax is an [*Error].
func ParseTarget(s string) (Target, error) {
	t, err := splitTarget(s)
	if err == nil {
		err = t.check()
	}
	if err != nil {
		return Target{}, errorAt(Origin{}, "%w", err)
	}
	return t, nil
}

// String returns t in a form that [ParseTarget] and ProxyJump take.
func (t Target) String() string {
	s := t.Host
	if strings.Contains(s, ":") {
		s = "[" + s + "]"
	}
	if t.User != "" {
		s = t.User + "@" + s
	}
	if t.Port != 0 {
		s += ":" + strconv.Itoa(t.Port)
	}
	return s
}

func splitTarget(s string) (t Target, err error) {
	rest, isURI := strings.CutPrefix(s, "ssh://")
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		t.User, rest = rest[:at], rest[at+1:]
		if isURI {
			t.User, _, _ = strings.Cut(t.User, ";") // Parameters follow, which ssh ignores.
			t.User, err = url.QueryUnescape(t.User)
		}
		if err != nil || t.User == "" {
			return t, fmt.Errorf("%q has no valid user name before the @", s)
		}
	}
	if isURI {
		if rest = strings.TrimSuffix(rest, "/"); strings.Contains(rest, "/") {
			return t, fmt.Errorf("%q has a path, which an ssh:// address cannot", s)
		}
	}
	t.Host = rest
	if _, notAddr := netip.ParseAddr(rest); strings.HasPrefix(rest, "[") && strings.HasSuffix(rest, "]") {
		t.Host = rest[1 : len(rest)-1]
	} else if notAddr != nil && strings.Contains(rest, ":") {
		var port string
		if t.Host, port, err = net.SplitHostPort(rest); err == nil && port != "" {
			t.Port, err = parsePort(port, 1)
		}
	}
	if isURI {
		t.Host = strings.TrimSuffix(t.Host, ".")
	}
	if err == nil && t.Host == "" {
		err = errors.New("no host name")
	}
	if err != nil {
		return t, fmt.Errorf("%q: %w", s, err)
	}
	return t, nil
}

func (t Target) check() error {
	if strings.HasPrefix(t.Host, "[") && strings.HasSuffix(t.Host, "]") {
		return fmt.Errorf("%q is not a valid host name", t.Host)
	}
	if err := checkHost(t.Host); err != nil {
		return err
	}
	return checkUser(t.User)
}

func checkHost(name string) error {
	if name == "" || name[0] == '-' || strings.ContainsAny(name, commandSyntax+`$\, `) || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("%q is not a valid host name", name)
	}
	return nil
}

func checkUser(name string) error {
	if strings.Contains(" "+name, " -") || strings.HasSuffix(name, `\`) ||
		strings.ContainsAny(name, commandSyntax) || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("%q is not a valid user name", name)
	}
	return nil
}

// jumpList checks the argument of ProxyJump and drops its comment.
func jumpList(line string) (string, error) {
	line, _, _ = strings.Cut(line, "#")
	line = strings.TrimRight(line, blanks)
	for hop := range strings.SplitSeq(line, ",") {
		if _, err := splitTarget(hop); err != nil {
			return "", err
		}
	}
	return line, nil
}

// jumps splits a list that jumpList has passed.
func jumps(list string) (hops []Target) {
	if list == "" {
		return nil
	}
	for hop := range strings.SplitSeq(list, ",") {
		// ssh puts the list on a shell's command line, which takes away quotes and blanks.
		t, _ := splitTarget(strings.Trim(hop, blanks+`"'`))
		hops = append(hops, t)
	}
	return hops
}
