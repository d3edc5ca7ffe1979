package inventory

import (
	"cmp"
	"errors"
	"net/netip"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/sshure/sshure/sshconfig"
)

var (
	iniSection = regexp.MustCompile(`^\[([^:\]\s]+)(?::(\w+))?\]\s*(?:#.*)?$`)
	iniChild   = regexp.MustCompile(`^([^:\]\s]+)\s*(?:#.*)?$`)
	// Ansible reads a value as a Python literal if it is one, comment and all.
	pythonLiteral = regexp.MustCompile(`^(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|(-?[1-9]\d*|0+)|None)\s*(?:#.*)?$`)
	pythonEscapes = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\'`, `'`, `\n`, "\n", `\t`, "\t")
)

// isINI tells Ansible's INI from a plain list. Bare names are both, and count as
// Ansible's if its variable folders are beside them.
func isINI(text, dir string) bool {
	bare := true
	for _, line := range lines("", text) {
		line, _, _ = strings.Cut(line, "#")
		if strings.Contains(line, "=") || isHeading(strings.TrimSpace(line)) {
			return true
		}
		bare = bare && !strings.Contains(line, "@")
	}
	return bare && (exists(filepath.Join(dir, "group_vars")) || exists(filepath.Join(dir, "host_vars")))
}

func isHeading(line string) bool {
	if !strings.HasPrefix(line, "[") || !strings.HasSuffix(line, "]") {
		return false
	}
	_, err := netip.ParseAddr(line[1 : len(line)-1])
	return err != nil
}

func (a *ansible) readINI(path, text string) error {
	group, kind := a.groups["ungrouped"], "hosts"
	// A group that is new in :vars or under :children needs a section of its own.
	var mentioned []*ansibleGroup
	declared := map[*ansibleGroup]bool{}
	mention := func(name string, at sshconfig.Origin) *ansibleGroup {
		if a.groups[name] == nil {
			mentioned = append(mentioned, a.group(name, at))
		}
		return a.groups[name]
	}
	for at, line := range lines(path, text) {
		var err error
		switch m := iniSection.FindStringSubmatch(line); {
		case m != nil:
			group, kind = mention(m[1], at), m[2]
			if kind == "" || kind == "hosts" || kind == "children" {
				declared[group] = true
			} else if kind != "vars" {
				err = errorAt(at, "unknown kind of section %q: want vars or children", kind)
			}
		case isHeading(line):
			err = errorAt(at, "bad section %q: a group's name has no spaces", line)
		case kind == "vars":
			key, value, ok := strings.Cut(line, "=")
			if !ok {
				return errorAt(at, "want key=value in [%s:vars]", group.name)
			}
			vars := variables{}
			vars.set(strings.TrimSpace(key), iniValue(strings.TrimSpace(value), at))
			err = group.setVars(vars)
		case kind == "children":
			if m = iniChild.FindStringSubmatch(line); m == nil {
				return errorAt(at, "want the name of a group in [%s:children]", group.name)
			}
			child := mention(m[1], at)
			child.parents = append(child.parents, group)
		default:
			err = a.readHostLine(line, at, group)
		}
		if err := cmp.Or(err, a.checkSize(at, 0)); err != nil {
			return err
		}
	}
	for _, g := range mentioned {
		if !declared[g] {
			return errorAt(g.at, "the group %q has no section [%[1]s] or [%[1]s:children]", g.name)
		}
	}
	return nil
}

func (a *ansible) readHostLine(line string, at sshconfig.Origin, group *ansibleGroup) error {
	words, err := splitWords(line, true)
	if err != nil {
		return errorAt(at, "%v", err)
	}
	if words[0] == "" || strings.Contains(words[0], "=") {
		return errorAt(at, "want the name of a host first; a group's variables go under [%s:vars]", group.name)
	}
	vars := variables{}
	for i, word := range words[1:] {
		key, value, ok := strings.Cut(word, "=")
		if !ok {
			// The word is not shown, since it may be the rest of a password.
			return errorAt(at, "word %d is not key=value; a value with spaces needs quotes", i+2)
		}
		vars.set(key, iniValue(value, at))
	}
	return a.addPattern(words[0], at, group, vars)
}

func iniValue(text string, at sshconfig.Origin) variable {
	if m := pythonLiteral.FindStringSubmatch(text); m != nil {
		text = pythonEscapes.Replace(m[1] + m[2] + m[3])
	}
	return templated(text, at)
}

// splitWords splits text as Python's shlex does for Ansible. Unlike a shell it
// expands nothing, and a comment may begin inside a word.
func splitWords(text string, comments bool) (words []string, err error) {
	var (
		word  []byte // nil between words
		quote byte
	)
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0 && c == quote:
			quote = 0
		case c == '\\' && quote != '\'':
			if i++; i == len(text) {
				return nil, errors.New("the line ends in a backslash")
			}
			if quote != 0 && text[i] != quote && text[i] != c {
				word = append(word, c)
			}
			word = append(word, text[i])
		case quote != 0:
			word = append(word, c)
		case c == '"' || c == '\'':
			quote, word = c, append([]byte{}, word...)
		case c == '#' && comments:
			i = len(text)
		case strings.IndexByte(" \t\r\n", c) < 0:
			word = append(word, c)
		case word != nil:
			words, word = append(words, string(word)), nil
		}
	}
	if quote != 0 {
		return nil, errors.New("a quote is not closed")
	}
	if word != nil {
		words = append(words, string(word))
	}
	return words, nil
}
