package sshconfig

import (
	"context"
	"slices"
	"strconv"
	"strings"
)

// maxIdentities is ssh's limit on IdentityFile lines, and on CertificateFile lines.
const maxIdentities = 100

// An Override is a line as ssh's -o takes it. [Option] makes one from values.
type Override struct {
	Line   string
	Origin Origin // "command line" if zero
}

// A Query is what ssh's command line would say.
type Query struct {
	Host        string     // a name or address, without user or port: see [ParseTarget]
	Overrides   []Override // they come before the files, in order
	Command     string     // for Match command and Match sessiontype
	SessionType string     // "none" as with -N, "subsystem" as with -s, or ""
}

// A resolver gathers the Settings of one Query. Its HostName, User and Port
// are at each moment what a Match line would see.
type resolver struct {
	*Settings
	config    *Config
	command   string
	name      string // what Host lines see: the name as typed, and HostName in the final pass
	final     bool
	wantFinal bool
	visited   int
}

// Resolve returns the settings for a host. It runs the commands of Match exec,
// each at most once in 10 seconds, and looks names up if CanonicalizeHostname
// says so. Errors are [*Error].
func (c *Config) Resolve(ctx context.Context, q Query) (*Settings, error) {
	s, err := c.resolve(ctx, q)
	if err == nil {
		err = s.expandValues(true)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// resolve stops where ssh -G does, before the values that ssh expands on use.
func (c *Config) resolve(ctx context.Context, q Query) (*Settings, error) {
	if err := checkHost(q.Host); err != nil {
		return nil, errorAt(Origin{}, "%w", err)
	}
	s := &Settings{Host: q.Host, HostName: q.Host, User: c.local.user, Port: 22, local: c.local, set: map[Keyword]setting{}}
	r := resolver{Settings: s, config: c, command: q.Command, name: q.Host}
	if q.SessionType == "none" || q.SessionType == "subsystem" {
		q.Overrides = append([]Override{{Line: Option(SessionType, q.SessionType)}}, q.Overrides...)
	}
	for _, o := range q.Overrides {
		l, err := parseOverride(o)
		if l != nil {
			err = r.take(l, true)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := r.pass(ctx); err != nil {
		return nil, err
	}
	if err := s.canonicalize(ctx); err != nil {
		return nil, err
	}
	s.replace(HostName, s.HostName)
	if r.wantFinal || s.Bool(CanonicalizeHostname) {
		for _, k := range []Keyword{CanonicalizeHostname, CanonicalizeMaxDots, CanonicalizeFallbackLocal} {
			s.replace(k, s.Get(k)) // These have been used, so the final pass cannot set them.
		}
		r.final, r.name = true, s.HostName
		if err := r.pass(ctx); err != nil {
			return nil, err
		}
	}
	return s, s.finish(q.Command)
}

func (r *resolver) pass(ctx context.Context) error {
	for _, f := range r.config.files {
		if err := r.walk(ctx, f, true, 0); err != nil {
			return err
		}
	}
	return nil
}

// walk applies a file. In one included from a block that does not apply, live
// is false and no block applies.
func (r *resolver) walk(ctx context.Context, f *file, live bool, depth int) error {
	hostName := r.HostName
	for todo := f.index.candidates(0, r.Host, r.name, hostName); len(todo) > 0; {
		b := &f.blocks[todo[0]]
		r.wantFinal = r.wantFinal || b.wantsFinalPass()
		var active bool
		var err error
		if live {
			if active, err = r.applies(ctx, b); err != nil {
				return err
			}
		}
		for _, l := range b.lines {
			if l.includes != nil {
				err = r.include(ctx, l, f.system, active, depth)
			} else {
				err = r.take(l, active)
			}
			if err != nil {
				return err
			}
		}
		if hostName == r.HostName {
			todo = todo[1:]
		} else {
			hostName = r.HostName
			todo = f.index.candidates(todo[0]+1, r.Host, r.name, hostName)
		}
	}
	return nil
}

func (r *resolver) include(ctx context.Context, l *line, system, live bool, depth int) error {
	for _, pattern := range l.includes {
		// Before OpenSSH 9.9 a path has no tokens, so one that does not expand is taken as written.
		if expanded, err := (expander{token: r.tokenSoFar, variables: true}).expand(pattern); err == nil {
			pattern = expanded
		}
		files, err := r.config.include(inclusion{pattern, system}, l.origin, depth)
		if err != nil {
			return err
		}
		if r.visited += len(files); r.visited > maxIncludes {
			return errorAt(l.origin, "Include reads more than the limit of %d files", maxIncludes)
		}
		for _, f := range files {
			if err := r.walk(ctx, f, live, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

// take merges one line into the settings.
func (r *resolver) take(l *line, active bool) error {
	switch {
	case l.unknown != "" && !matchList(lower(l.unknown), lower(r.Get(IgnoreUnknown))):
		return errorAt(l.origin, "unknown keyword %.60q", l.unknown)
	case l.spec == nil, !active && !l.alwaysCounts():
		return nil
	case l.refusal != nil:
		return l.refusal
	case l.forward != nil:
		r.addForward(*l.forward, l.origin)
		return nil
	case len(l.values) == 0:
		return nil
	}
	k := l.spec.keyword
	old, isSet := r.set[k]
	values := l.values
	switch l.spec.merge {
	case firstWins, firstInFiles:
		if isSet || r.otherProxyWins(l) {
			return nil
		}
	case lastInFiles:
	case eachFirst:
		if isSet {
			if values = old.values; values[1].Text == "" {
				values = []Value{values[0], l.values[1]}
			}
		}
	case addNew:
		if slices.ContainsFunc(old.values, func(v Value) bool { return v.Text == values[0].Text }) {
			return nil
		}
		if values = slices.Concat(old.values, values); len(values) > maxIdentities {
			return errorAt(l.origin, "%s: more than the limit of %d files for one host", k, maxIdentities)
		}
	case addOrRemove:
		values = old.values // Only this case sets them, so they are not shared with a line.
		for _, v := range l.values {
			if pattern, remove := strings.CutPrefix(v.Text, "-"); remove {
				values = slices.DeleteFunc(values, func(v Value) bool { return matchPattern(v.Text, pattern) })
			} else {
				values = append(values, v)
			}
		}
	}
	r.set[k] = setting{values, l.written, l.origin}
	return r.track(l)
}

// otherProxyWins reports whether l loses because the first of ProxyCommand and
// ProxyJump shuts out the other. "ProxyJump none" shuts out nothing.
func (r *resolver) otherProxyWins(l *line) bool {
	if l.spec.keyword == ProxyJump {
		_, isSet := r.set[ProxyCommand]
		return isSet
	}
	return l.spec.keyword == ProxyCommand && r.Get(ProxyJump) != ""
}

// track keeps the exported fields in step with a line that has just won.
func (r *resolver) track(l *line) (err error) {
	switch text := l.values[0].Text; l.spec.keyword {
	case User:
		if r.User = text; l.origin.Line == 0 {
			r.User = strings.ReplaceAll(text, "%%", "%") // Match sees the name that -l gave.
		}
	case Port:
		r.Port, err = strconv.Atoi(text)
	case HostName:
		r.HostName, err = expander{token: only("h", r.token)}.expand(text)
	default:
	}
	if err != nil {
		return errorAt(l.origin, "%s: %w", l.spec.keyword, err)
	}
	return nil
}

// tokenSoFar is token while the files are being read, when %k falls back on HostName.
func (r *resolver) tokenSoFar(c byte) (string, bool) {
	if c == 'k' && r.Get(HostKeyAlias) == "" {
		c = 'h'
	}
	return r.token(c)
}

// finish settles the values that depend on others.
func (s *Settings) finish(command string) error {
	if s.Int(ConnectionAttempts) == 0 {
		return errorAt(s.Origin(ConnectionAttempts), "ConnectionAttempts must be at least 1")
	}
	if hops := s.Jumps(); len(hops) > 0 {
		last := hops[len(hops)-1]
		if last.Host == s.HostName && (last.Port == s.Port || last.Port == 0 && s.Port == 22) && (last.User == "" || last.User == s.User) {
			return errorAt(s.Origin(ProxyJump), "ProxyJump: a loop, since %s is its own jump host", last.Host)
		}
		delete(s.set, ProxyUseFdpass)
	}
	if s.Get(ProxyCommand) == "-" && s.Bool(ProxyUseFdpass) {
		return errorAt(s.Origin(ProxyUseFdpass), "ProxyUseFdpass cannot be used with ProxyCommand -")
	}
	if s.Bool(ClearAllForwardings) {
		s.forwards = nil
		delete(s.set, Tunnel)
	}
	if !s.updatesHostKeys(command) {
		s.replace(UpdateHostKeys, "no")
	}
	if rekey := s.set[RekeyLimit].values; rekey != nil && rekey[1].Text == "" {
		s.replace(RekeyLimit, rekey[0].Text, "0")
	}
	if _, isSet := s.set[IdentityFile]; !isSet && strings.Contains(s.Get(PubkeyAcceptedAlgorithms), "ssh-dss") {
		// Releases that still know DSA look for its key too.
		s.replace(IdentityFile, strings.Fields(defaultIdentities+" ~/.ssh/id_dsa")...)
	}
	if err := s.expandUser(); err != nil {
		return err
	}
	s.replace(User, s.User)
	return s.expandValues(false)
}

// updatesHostKeys is false where ssh turns UpdateHostKeys off by itself.
func (s *Settings) updatesHostKeys(command string) bool {
	if _, isSet := s.set[UpdateHostKeys]; !isSet {
		files := s.set[UserKnownHostsFile].values
		return !s.Bool(VerifyHostKeyDNS) && (files == nil || len(files) == 1 && files[0].Text == "~/.ssh/known_hosts")
	}
	unattended := s.Bool(ControlPersist) && s.Get(ControlPath) != "" || command != "" || s.Get(RemoteCommand) != "" ||
		!s.Bool(RequestTTY) || slices.Contains([]string{"QUIET", "FATAL", "ERROR"}, s.Get(LogLevel))
	return s.Get(UpdateHostKeys) != "ask" || !unattended
}
