// Package escape makes text from hosts and files safe to show on a terminal.
package escape

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line returns s as one line, with control characters, direction overrides
// and invalid UTF-8 spelled out as Go escapes.
func Line(s string) string { return spell(s, "") }

// Text is like [Line], but keeps tabs and line breaks. CRLF becomes LF.
func Text(s string) string { return spell(strings.ReplaceAll(s, "\r\n", "\n"), "\n\t") }

func spell(s, keep string) string {
	var out strings.Builder
	out.Grow(len(s))
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, s[0])
		case r >= ' ' && r <= '~', strings.ContainsRune(keep, r):
			out.WriteByte(s[0])
		case unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			out.WriteString(s[:size])
		}
		s = s[size:]
	}
	return out.String()
}
