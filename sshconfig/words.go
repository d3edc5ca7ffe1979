package sshconfig

import (
	"errors"
	"strings"
)

const blanks = " \t\r\n"

var errQuote = errors.New("a quote is not closed")

// cutKeyword splits a line after its keyword and an optional "=". The keyword
// is empty for a blank line or a comment.
func cutKeyword(line string) (keyword, rest string) {
	keyword, rest = cutToken(strings.TrimRight(line, blanks+"\f"))
	if keyword == "" {
		keyword, rest = cutToken(rest)
	}
	if strings.HasPrefix(keyword, "#") {
		return "", ""
	}
	return keyword, rest
}

func cutToken(s string) (token, rest string) {
	end := strings.IndexAny(s, blanks+`="`)
	if end < 0 {
		return s, ""
	}
	if s[end] == '"' {
		quoted, rest, closed := strings.Cut(s[end+1:], `"`)
		if !closed {
			return "", "" // ssh skips such a line.
		}
		return s[:end] + quoted, strings.TrimLeft(rest, blanks)
	}
	return s[:end], strings.TrimLeft(strings.TrimPrefix(strings.TrimLeft(s[end:], blanks), "="), blanks)
}

// Split cuts a command into words as ssh does for KnownHostsCommand: at blanks
// outside single or double quotes, with a backslash escaping a quote, a space
// or itself.
func Split(command string) ([]string, error) { return splitWords(command, false) }

func splitWords(s string, comments bool) ([]string, error) {
	var words []string
	for {
		if s = strings.TrimLeft(s, " \t"); s == "" || comments && s[0] == '#' {
			return words, nil
		}
		var word []byte
		var quote byte
		for ; s != "" && (quote != 0 || s[0] != ' ' && s[0] != '\t'); s = s[1:] {
			switch c := s[0]; {
			case c == '\\' && len(s) > 1 && (strings.IndexByte(`'"\`, s[1]) >= 0 || quote == 0 && s[1] == ' '):
				s = s[1:]
				word = append(word, s[0])
			case quote == 0 && (c == '"' || c == '\''):
				quote = c
			case quote != 0 && c == quote:
				quote = 0
			default:
				word = append(word, c)
			}
		}
		if quote != 0 {
			return nil, errQuote
		}
		words = append(words, string(word))
	}
}

// Option returns a line, for an [Override] or a file, that gives k exactly
// these arguments. A HostName or User is taken literally, so its % is doubled;
// other keywords keep their tokens. Commands and ProxyJump stay as written,
// since ssh takes the rest of their line.
//
// The format cannot hold a line break or NUL. One in args gives a line that
// both ssh and this package refuse, never a second line.
func Option(k Keyword, args ...string) string {
	line := string(k)
	sp := byKeyword[k]
	for _, arg := range args {
		if strings.ContainsAny(arg, "\r\n\x00") {
			return string(k)
		}
		if k == HostName || k == User {
			arg = strings.ReplaceAll(arg, "%", "%%")
		}
		if (sp == nil || !sp.is(restOfLine)) && (arg == "" || strings.ContainsAny(arg, " \t\f'\"\\#") || arg[0] == '=') {
			arg = `"` + strings.ReplaceAll(strings.ReplaceAll(arg, `\`, `\\`), `"`, `\"`) + `"`
		}
		line += " " + arg
	}
	return line
}
