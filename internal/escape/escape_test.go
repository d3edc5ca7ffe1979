package escape_test

import (
	"testing"

	"github.com/sshure/sshure/internal/escape"
)

func TestEscape(t *testing.T) {
	for _, c := range []struct{ in, line, text string }{
		{"plain ü 日本", "plain ü 日本", "plain ü 日本"},
		{"a\r\n\tb\r", `a\r\n\tb\r`, "a\n\tb\\r"},
		{"\x1b[2J\u009b\xff\u202e", `\x1b[2J\u009b\xff\u202e`, `\x1b[2J\u009b\xff\u202e`},
	} {
		if got := escape.Line(c.in); got != c.line {
			t.Errorf("Line(%q) = %q, want %q", c.in, got, c.line)
		}
		if got := escape.Text(c.in); got != c.text {
			t.Errorf("Text(%q) = %q, want %q", c.in, got, c.text)
		}
	}
}
