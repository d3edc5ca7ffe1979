package sshconfig

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// maxSocketPath is the size of sun_path on Linux, the largest there is.
const maxSocketPath = 108

// A Forward is one LocalForward, RemoteForward or DynamicForward.
type Forward struct {
	Kind   Keyword
	Listen Endpoint
	Target Endpoint // zero if each client names its own, by SOCKS
	Origin Origin
}

// An Endpoint is a unix socket if Path is set, and otherwise a TCP port.
type Endpoint struct {
	Host    string
	HasHost bool // tells ":8080", which means every address, from "8080"
	Port    int
	Path    string
}

// String returns e as ssh -G prints it.
func (e Endpoint) String() string {
	switch {
	case e.Path != "":
		return e.Path
	case e.HasHost:
		return fmt.Sprintf("[%s]:%d", e.Host, e.Port)
	}
	return strconv.Itoa(e.Port)
}

// ParseForward reads the argument of ssh's -L, -R or -D, for the kind
// LocalForward, RemoteForward or DynamicForward.
func ParseForward(kind Keyword, spec string) (Forward, error) {
	f, err := parseForward(kind, spec, kind == DynamicForward)
	if err != nil && kind == RemoteForward {
		if socks, socksErr := parseForward(kind, spec, true); socksErr == nil {
			return socks, nil
		}
	}
	if err != nil {
		return Forward{}, errorAt(Origin{}, "%w", err)
	}
	return f, nil
}

// Option returns the line that sets f, for an [Override].
func (f Forward) Option() string {
	var args []string
	for _, e := range []Endpoint{f.Listen, f.Target} {
		if e.Path = strings.NewReplacer(`\`, `\\`, ":", `\:`).Replace(e.Path); len(args) == 0 || e != (Endpoint{}) {
			args = append(args, e.String())
		}
	}
	return Option(f.Kind, args...)
}

// Forwards returns the forwards of all three kinds, in the order given.
func (s *Settings) Forwards() []Forward { return slices.Clone(s.forwards) }

func parseForward(kind Keyword, spec string, socks bool) (Forward, error) {
	f := Forward{Kind: kind}
	text, err := expander{variables: true}.expand(spec)
	if err != nil {
		return f, err
	}
	fields := splitFields(strings.TrimLeft(text, blanks))
	if n := len(fields); !socks && n > 0 {
		// The target is a path, or a host and a port.
		cut := max(0, n-2)
		if strings.Contains(fields[n-1], "/") {
			cut = n - 1
		}
		f.Target, err = parseEndpoint(fields[cut:], 1)
		fields = fields[:cut]
	}
	lowest := 1
	if kind == RemoteForward {
		lowest = 0 // The server picks a port.
	}
	if err == nil {
		f.Listen, err = parseEndpoint(fields, lowest)
	}
	if err != nil {
		return f, fmt.Errorf("bad forward %q: %w", spec, err)
	}
	return f, nil
}

func parseEndpoint(fields []string, lowestPort int) (e Endpoint, err error) {
	switch {
	case len(fields) == 2:
		e.Host, e.HasHost = fields[0], true
	case len(fields) != 1:
		return e, errors.New("each end must be a port, HOST:PORT or a socket's path")
	case len(fields[0]) >= maxSocketPath:
		return e, errors.New("the socket's path is too long")
	case strings.Contains(fields[0], "/"):
		return Endpoint{Path: fields[0]}, nil
	}
	e.Port, err = parsePort(fields[len(fields)-1], lowestPort)
	return e, err
}

// splitFields cuts at each colon that is not in brackets or after a backslash.
// It returns nil if a bracket or backslash is left open.
func splitFields(s string) (fields []string) {
	for s != "" {
		var field []byte
		if s[0] == '[' {
			inside, rest, closed := strings.Cut(s[1:], "]")
			if !closed || rest != "" && rest[0] != ':' {
				return nil
			}
			field, s = []byte(inside), rest
		}
		for ; s != "" && s[0] != ':'; s = s[1:] {
			if s[0] == '\\' {
				if s = s[1:]; s == "" {
					return nil
				}
			}
			field = append(field, s[0])
		}
		fields, s = append(fields, string(field)), strings.TrimPrefix(s, ":")
	}
	return fields
}

func (s *Settings) addForward(f Forward, origin Origin) {
	if !slices.ContainsFunc(s.forwards, func(old Forward) bool { old.Origin = Origin{}; return old == f }) {
		f.Origin = origin
		s.forwards = append(s.forwards, f)
	}
}

func (s *Settings) expandForwards() (err error) {
	for i := range s.forwards {
		f := &s.forwards[i]
		for _, path := range []*string{&f.Listen.Path, &f.Target.Path} {
			if *path, err = (expander{token: s.token}).expand(*path); err != nil {
				return errorAt(f.Origin, "%s: %w", f.Kind, err)
			}
		}
	}
	return nil
}

func (s *Settings) forwardValues(kind Keyword) (values []Value) {
	for _, f := range s.forwards {
		if f.Kind != kind {
			continue
		}
		text := f.Listen.String()
		if f.Target != (Endpoint{}) {
			text += " " + f.Target.String()
		}
		values = append(values, Value{text, f.Origin})
	}
	return values
}
