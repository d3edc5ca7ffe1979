package sshconfig

import (
	"strconv"
	"strings"
	"time"
)

// Settings are what a [Config] says about one host. They are safe for
// concurrent use.
//
// Values are ready to use: defaults are filled in, ~, tokens and variables are
// expanded, choices have one spelling (yes, no, ask, accept-new), and times are
// in seconds. KnownHostsCommand alone keeps its tokens, for [Settings.Expand].
type Settings struct {
	Host     string // the name as typed
	HostName string
	User     string
	Port     int

	local    *local
	set      map[Keyword]setting
	forwards []Forward
}

type setting struct {
	values []Value // often shared with the Config: replace them, never change them
	// The line that set them last:
	written string
	origin  Origin
}

// A Value is one value of a keyword, with the place that set it.
type Value struct {
	Text   string
	Origin Origin
}

// Get returns the value of k, or "" if it is unset or "none". A list is joined
// as a file would have it. IdentityAgent may be "none", "SSH_AUTH_SOCK" or
// "$NAME"; ForwardAgent is "no", "yes", "$NAME" or a socket's path.
func (s *Settings) Get(k Keyword) string {
	if _, isSet := s.set[k]; !isSet {
		if sp := byKeyword[k]; sp != nil && sp.expand == asIs && sp.parse != nil {
			return sp.def
		}
	}
	values := s.values(k)
	if len(values) == 1 {
		return values[0].Text
	}
	return strings.Join(texts(values), " ")
}

// Bool reports whether k is set to anything but "no".
func (s *Settings) Bool(k Keyword) bool {
	value := s.Get(k)
	return value != "" && value != "no"
}

// Int returns the number that k holds, or 0. For RekeyLimit it is the bytes.
func (s *Settings) Int(k Keyword) int {
	first, _, _ := strings.Cut(s.Get(k), " ")
	n, _ := strconv.Atoi(first) // Not a number: 0.
	return n
}

// Duration returns the time that k holds, or 0.
func (s *Settings) Duration(k Keyword) time.Duration { return time.Duration(s.Int(k)) * time.Second }

// RekeyTime returns the time in RekeyLimit, or 0.
func (s *Settings) RekeyTime() time.Duration {
	n, _ := strconv.Atoi(s.values(RekeyLimit)[1].Text)
	return time.Duration(n) * time.Second
}

// List returns the items of k: algorithms, files, variables and the like.
func (s *Settings) List(k Keyword) []string {
	if sp := byKeyword[k]; sp != nil && sp.is(commaList) {
		return strings.FieldsFunc(s.Get(k), func(r rune) bool { return r == ',' })
	}
	return texts(s.values(k))
}

// Values is [Settings.List] with the origin of each item.
func (s *Settings) Values(k Keyword) []Value {
	if sp := byKeyword[k]; sp == nil || !sp.is(commaList) {
		return append([]Value(nil), s.values(k)...)
	}
	return valuesAt(s.Origin(k), s.List(k))
}

// Origin returns the place that set k, or its first item.
func (s *Settings) Origin(k Keyword) Origin {
	values := s.set[k].values
	if values == nil {
		values = s.forwardValues(k)
	}
	if len(values) == 0 {
		return s.set[k].origin
	}
	return values[0].Origin
}

// IsSet reports whether a file or an override has set k.
func (s *Settings) IsSet(k Keyword) bool { return s.Origin(k) != Origin{} }

// Written returns the arguments of the line that set k, as they stand there.
// It tells, say, a HostKeyAlgorithms that starts with + from a full list.
func (s *Settings) Written(k Keyword) string { return s.set[k].written }

// Jumps returns the hosts of ProxyJump, first hop first.
func (s *Settings) Jumps() []Target { return jumps(s.Get(ProxyJump)) }

func (s *Settings) values(k Keyword) []Value {
	sp := byKeyword[k]
	set, isSet := s.set[k]
	switch {
	case sp == nil:
		return nil
	case sp.parse == nil:
		return s.forwardValues(k)
	case !isSet:
		return s.defaults(sp)
	case sp.is(noneIsUnset) && isNone(set.values[0]):
		return nil
	case k == ForwardAgent && set.values[0].Text == "yes" && set.values[1].Text != "":
		return set.values[1:]
	case k == ForwardAgent:
		return set.values[:1]
	}
	return set.values
}

func (s *Settings) defaults(sp *spec) []Value {
	values := valuesAt(Origin{}, strings.Fields(sp.def))
	for i, v := range values {
		if strings.HasPrefix(v.Text, "~/") {
			values[i].Text = strings.TrimSuffix(s.local.home, "/") + v.Text[1:]
		}
	}
	return values
}

// replace gives k other values and keeps its origin.
func (s *Settings) replace(k Keyword, texts ...string) {
	s.set[k] = setting{valuesAt(s.Origin(k), texts), s.Written(k), s.Origin(k)}
}

func isNone(v Value) bool { return strings.EqualFold(v.Text, "none") }

func valuesAt(origin Origin, texts []string) (values []Value) {
	for _, text := range texts {
		values = append(values, Value{text, origin})
	}
	return values
}

func texts(values []Value) (texts []string) {
	for _, v := range values {
		texts = append(texts, v.Text)
	}
	return texts
}
