package sshconfig

import (
	"context"
	"fmt"
	"strings"
)

// Dump returns what ssh -G prints for q.
func (c *Config) Dump(ctx context.Context, q Query) (string, error) {
	s, err := c.resolve(ctx, q)
	if err == nil {
		err = s.CheckCommand(q.Command)
	}
	if err != nil {
		return "", err
	}
	var out strings.Builder
	fmt.Fprintln(&out, "host", s.Host)
	for i := range specs {
		sp := &specs[i]
		name, items := lower(string(sp.keyword)), s.dumpItems(sp)
		if sp.keyword == CanonicalizePermittedCNAMEs {
			name = "canonicalizePermittedcnames" // So ssh spells it.
		}
		if !sp.is(linePerItem) && len(items) > 0 {
			items = []string{strings.Join(items, " ")}
		}
		for _, item := range items {
			fmt.Fprintln(&out, name, item)
		}
	}
	return out.String(), nil
}

// CheckCommand returns the error that ssh gives when these settings do not go
// with the command, or the lack of one, on its command line.
func (s *Settings) CheckCommand(command string) error {
	switch configured := s.Get(RemoteCommand) != ""; {
	case configured && command != "":
		return errorAt(s.Origin(RemoteCommand), "RemoteCommand cannot be used with a command on the command line")
	case !configured && command == "" && s.Bool(ForkAfterAuthentication) && s.Get(SessionType) != "none":
		return errorAt(s.Origin(ForkAfterAuthentication), "cannot go into the background without a command")
	}
	return nil
}

func (s *Settings) dumpItems(sp *spec) []string {
	set, isSet := s.set[sp.keyword]
	items := texts(s.values(sp.keyword))
	switch {
	case sp.parse == nil:
		return s.dumpForwards(sp.keyword)
	case !isSet && sp.is(unlisted):
		return nil
	case !isSet && sp.is(late) && sp.def != "":
		return strings.Fields(sp.def)
	case isSet && len(items) == 0 && sp.keyword == VersionAddendum:
		return []string{""}
	case len(items) == 0 && sp.is(showNone):
		return []string{"none"}
	case len(items) == 0:
		return nil
	}
	switch first := items[0]; {
	case sp.is(trueFalse) && first == "yes":
		items[0] = "true"
	case sp.is(trueFalse) && first == "no":
		items[0] = "false"
	case sp.keyword == ForwardAgent && isSet && set.values[1].Text != "":
		items[0] = set.values[1].Text
	case sp.keyword == EscapeChar:
		items[0] = visible(first)
	case sp.keyword == ProxyJump:
		items[0] = dumpJumps(first)
	}
	return items
}

// visible spells an escape character as vis(3) does.
func visible(char string) string {
	switch c := char[0]; {
	case c == ' ' || c == '\t' || c == '\n':
		return fmt.Sprintf(`\%03o`, c)
	case c < ' ' || c == 0x7f:
		return fmt.Sprintf(`\^%c`, c^0x40)
	case c == '\\':
		return `\\`
	}
	return char
}

// dumpJumps respells the last hop and leaves the others as written, as ssh does.
func dumpJumps(list string) string {
	cut := strings.LastIndexByte(list, ',') + 1
	last, _ := splitTarget(list[cut:]) // jumpList has passed it.
	if strings.Trim(last.Host, "0123456789.") == "" {
		last.Host = "[" + last.Host + "]"
	}
	return list[:cut] + last.String()
}

// dumpForwards keeps two oddities of ssh: a remote SOCKS forward has the target
// "socks", and a local forward to a socket is listed as dynamic too.
func (s *Settings) dumpForwards(kind Keyword) (items []string) {
	for _, f := range s.forwards {
		switch {
		case kind == DynamicForward && (f.Kind == kind || f.Kind == LocalForward && f.Target.Path != ""):
			items = append(items, f.Listen.String())
		case kind == f.Kind && f.Target == Endpoint{}:
			items = append(items, f.Listen.String()+" [socks]:0")
		case kind == f.Kind:
			items = append(items, f.Listen.String()+" "+f.Target.String())
		}
	}
	return items
}
