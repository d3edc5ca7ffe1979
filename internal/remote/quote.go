package remote

import (
	"fmt"
	"strings"
)

// maxWord is a word length that BSD csh, the strictest login shell, accepts.
const maxWord = 1000

// Quote returns its arguments as shell words, separated by spaces. POSIX
// shells, zsh and fish read any text back unchanged; csh does unless it has a
// line break.
func Quote(words ...string) string {
	var out strings.Builder
	for i, word := range words {
		if i > 0 {
			out.WriteByte(' ')
		}
		if word == "" {
			out.WriteString("''")
		}
		// Inside single quotes fish still reads \ and csh still reads !.
		for word != "" {
			n := strings.IndexAny(word, `'\!`)
			if n == 0 {
				out.WriteString(`\` + word[:1])
				word = word[1:]
				continue
			}
			if n < 0 {
				n = len(word)
			}
			out.WriteString("'" + word[:n] + "'")
			word = word[n:]
		}
	}
	return out.String()
}

// portable reports whether every login shell, in every locale, reads
// Quote(text) back as text.
func portable(text string) bool {
	return len(Quote(text)) <= maxWord && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}

// viaSh returns a line that makes any login shell hand script to /bin/sh.
func viaSh(script string) string {
	if portable(script) {
		return "exec /bin/sh -c " + Quote(script)
	}
	words := []string{`eval "$(printf %b "$@")"`, "sh"}
	var word []byte
	for _, b := range []byte(script) {
		switch {
		case b == '\n':
			word = append(word, `\n`...)
		case b == '\t':
			word = append(word, `\t`...)
		case b == '\\':
			word = append(word, `\\`...)
		case b < ' ' || b > '~':
			word = fmt.Appendf(word, `\0%03o`, b)
		default:
			word = append(word, b)
		}
		if len(word) > maxWord/4 { // quoting at most triples it
			words, word = append(words, string(word)), word[:0]
		}
	}
	return "exec /bin/sh -c " + Quote(append(words, string(word))...)
}

// Login shells differ in how they read backslashes in quotes, which lets one
// line ask, without a fork, which family is reading it.
const (
	ifBourne = `test "\\"'\\' = \\\\\\ && `
	ifCsh    = `test "\\"'\\' = \\\\\\\\ && `
)

// Compact drops the comment lines, blank lines and indentation of an embedded
// script, which has no use for them on the wire. The script must have no
// here-document or string that spans lines.
func Compact(script string) string {
	var out strings.Builder
	for line := range strings.Lines(script) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			out.WriteString(line + "\n")
		}
	}
	return out.String()
}
