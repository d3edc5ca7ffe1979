package report

import (
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/escape"
)

const (
	defaultWidth = 80
	indent       = "    "
	// maxAttempts and maxBannerLines keep a failure to one screen. JSON has all.
	maxAttempts    = 12
	maxBannerLines = 8
)

func (s *Stream) success(host, text string) string {
	first, rest, _ := strings.Cut(text, "\n")
	return s.headline(green, "✓", host, first) + indented(rest)
}

// headline returns a mark, a name and a message that wraps below them.
func (s *Stream) headline(color style, mark, name, message string) string {
	name = escape.Line(name)
	first, rest, _ := strings.Cut(escape.Text(message), "\n")
	line := s.paint(color, mark) + " " + s.paint(bold, name)
	if first != "" {
		line += "  " + wrap(first, columns(name)+4, s.width)
	}
	return line + "\n" + indented(rest)
}

// failure lays out f under name. text is what the verb has to add.
func (s *Stream) failure(name string, f failure, text string) string {
	color, mark, message := red, "✗", f.Message
	switch f.status {
	case sshure.StatusSkipped:
		color, mark = yellow, "-"
	case sshure.StatusUnknown:
		color, mark = yellow, "?"
	}
	if hop := f.jump(); hop != "" {
		message = "jump host " + hop + ": " + message
	}
	return s.headline(color, mark, name, message) + s.evidence(f, text)
}

// evidence returns all that follows a failure's message.
func (s *Stream) evidence(f failure, text string) string {
	var b strings.Builder
	if f.login != nil {
		b.WriteString(indented(s.AttemptTable(f.login.Attempts)))
		if banner := strings.TrimSpace(f.login.Banner); banner != "" && !strings.Contains(f.Message, banner) {
			lines := strings.Split(banner, "\n")
			b.WriteString(indented("> " + strings.Join(lines[:min(len(lines), maxBannerLines)], "\n> ")))
		}
	}
	if f.Cause != "" {
		verdict := string(f.Cause)
		if !f.Certain {
			verdict += ", not certain"
			if others := f.alternatives(); len(others) > 0 {
				verdict += "; or " + strings.Join(others, ", ")
			}
		}
		b.WriteString("  " + s.paint(faint, "cause:") + " " + wrap(verdict, len("  cause: "), s.width) + "\n")
	}
	if f.Fix != "" {
		first, rest, _ := strings.Cut(escape.Text(f.Fix), "\n")
		b.WriteString("  " + s.paint(bold, "fix:") + " " + wrapFix(first, s.width) + "\n" + indented(rest))
	}
	return b.String() + indented(text)
}

// wrapFix wraps fix without breaking a command that may be copied: one in
// backquotes, or after a colon.
func wrapFix(fix string, width int) string {
	const glue = "\x00" // Escaped text has none.
	parts := strings.Split(fix, "`")
	for i, part := range parts {
		from := len(part)
		if i%2 == 1 {
			from = 0
		} else if colon := strings.LastIndex(part, ": "); colon >= 0 {
			from = colon + len(": ")
		}
		parts[i] = part[:from] + strings.ReplaceAll(part[from:], " ", glue)
	}
	return strings.ReplaceAll(wrap(strings.Join(parts, "`"), len("  fix: "), width), glue, " ")
}

// AttemptTable returns a line for each credential, for a [View]'s Text.
func (s *Stream) AttemptTable(attempts []sshure.Attempt) string {
	shown := attempts[:min(len(attempts), maxAttempts)]
	names := make([]string, len(shown))
	kindWidth, nameWidth := 0, 0
	for _, a := range shown {
		if a.Name != "" {
			kindWidth = max(kindWidth, len(a.Kind))
		}
	}
	for i, a := range shown {
		names[i] = strings.TrimSpace(pad(a.Kind, kindWidth) + "  " + escape.Line(shortPath(a.Name)))
		nameWidth = max(nameWidth, columns(names[i]))
	}
	var b strings.Builder
	for i, a := range shown {
		outcome := escape.Line(describeOutcome(a))
		line := pad(names[i], nameWidth) + "  " + outcome
		if s.width > 0 && len(indent)+columns(line) > s.width {
			line = names[i] + "\n" + indent + wrap(outcome, len(indent), s.width-len(indent))
		}
		b.WriteString(line + "\n")
	}
	if more := len(attempts) - len(shown); more > 0 {
		b.WriteString("and " + count(more, "more credential") + ", which --json lists\n")
	}
	return b.String()
}

func describeOutcome(a sshure.Attempt) string {
	text := strings.ReplaceAll(string(a.Outcome), "_", " ")
	if a.Detail != "" {
		text += ": " + a.Detail
	}
	if a.Archived {
		text += "  (archived)"
	}
	if a.Origin != "" {
		text += "  (" + shortPath(a.Origin) + ")"
	}
	return text
}

// shortPath spells the home folder as ~.
func shortPath(path string) string {
	if home, err := os.UserHomeDir(); err == nil {
		if rest, ok := strings.CutPrefix(path, home+string(filepath.Separator)); ok {
			return filepath.Join("~", rest)
		}
	}
	return path
}

// indented returns text escaped, with each line indented and ended.
func indented(text string) string {
	var b strings.Builder
	for line := range strings.Lines(escape.Text(text)) {
		b.WriteString(strings.TrimRight(indent+line, " \n") + "\n")
	}
	return b.String()
}

// wrap breaks text at spaces, given that it starts at column. Further lines are
// indented. A width of 0 leaves text whole, for grep.
func wrap(text string, column, width int) string {
	if width == 0 {
		return text
	}
	var b strings.Builder
	for i, word := range strings.Split(text, " ") {
		switch {
		case i == 0:
		case column+1+columns(word) > width:
			b.WriteString("\n" + indent)
			column = len(indent)
		default:
			b.WriteByte(' ')
			column++
		}
		b.WriteString(word)
		column += columns(word)
	}
	return b.String()
}

func columns(text string) int { return utf8.RuneCountInString(text) }

func pad(text string, width int) string {
	return text + strings.Repeat(" ", max(0, width-columns(text)))
}
