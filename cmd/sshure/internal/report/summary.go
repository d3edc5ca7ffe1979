package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/escape"
)

// maxApart is the number of hosts up to which each of a cause's failures is
// shown in full. Beyond it the first stands for all.
const maxApart = 3

// A summary gathers the failures and warnings of a fleet.
type summary struct {
	failures map[groupKey]*group
	warnings map[string][]member
	statuses map[sshure.Status]int
}

type member struct {
	index int
	name  string
}

func byIndex(a, b member) int { return cmp.Compare(a.index, b.index) }

// A groupKey is what failures share if they have one reason.
type groupKey struct {
	status  sshure.Status
	cause   sshure.Cause
	certain bool
	jump    string
	// words tells apart failures that have no cause.
	words string
}

type group struct {
	members []member
	// samples are the earliest members, in full.
	samples []sample
}

type sample struct {
	member
	failure failure
	text    string
}

func (s *summary) add(host member, err error, text string, warnings []string) {
	if s.statuses == nil {
		*s = summary{map[groupKey]*group{}, map[string][]member{}, map[sshure.Status]int{}}
	}
	s.statuses[sshure.StatusOf(err)]++
	for _, warning := range warnings {
		s.warnings[warning] = append(s.warnings[warning], host)
	}
	if err == nil {
		return
	}
	f := explain(err)
	key := groupKey{status: f.status, cause: f.Cause, certain: f.Certain, jump: f.jump()}
	if f.Cause == "" {
		key.words = f.Message + "\n" + text
	}
	g := s.failures[key]
	if g == nil {
		g = new(group)
		s.failures[key] = g
	}
	g.members = append(g.members, host)
	g.samples = append(g.samples, sample{host, f, text})
	slices.SortFunc(g.samples, func(a, b sample) int { return byIndex(a.member, b.member) })
	g.samples = g.samples[:min(len(g.samples), maxApart)]
}

func (s *summary) render(out *Stream) string {
	type paragraph struct {
		first member
		text  string
	}
	var warnings, failures []paragraph
	for warning, members := range s.warnings {
		slices.SortFunc(members, byIndex)
		text := out.headline(yellow, "!", subject(members), "warning: "+warning) + out.roll(members)
		warnings = append(warnings, paragraph{members[0], text})
	}
	for _, g := range s.failures {
		slices.SortFunc(g.members, byIndex)
		failures = append(failures, paragraph{g.members[0], g.render(out)})
	}
	var b strings.Builder
	tally, total := s.tally()
	for _, paragraphs := range [][]paragraph{warnings, failures} {
		slices.SortFunc(paragraphs, func(a, b paragraph) int { return cmp.Or(byIndex(a.first, b.first), cmp.Compare(a.text, b.text)) })
		for _, p := range paragraphs {
			if total > 1 {
				b.WriteByte('\n')
			}
			b.WriteString(p.text)
		}
	}
	if total > 1 {
		if b.Len() > 0 {
			b.WriteByte('\n')
		}
		b.WriteString(count(total, "host") + ": " + tally + "\n")
	}
	return b.String()
}

func (s *summary) tally() (text string, total int) {
	var parts []string
	for _, status := range []sshure.Status{
		sshure.StatusOK, sshure.StatusFailed, sshure.StatusUnreachable,
		sshure.StatusRolledBack, sshure.StatusUnknown, sshure.StatusSkipped,
	} {
		if n := s.statuses[status]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, strings.ReplaceAll(string(status), "_", " ")))
			total += n
		}
	}
	return strings.Join(parts, ", "), total
}

func (g *group) render(out *Stream) string {
	first := g.samples[0]
	switch f := first.failure; {
	case f.jump() != "", f.Cause == "":
		return out.failure(subject(g.members), f, first.text) + out.roll(g.members)
	case len(g.members) <= maxApart:
		var parts []string
		for _, s := range g.samples {
			parts = append(parts, out.failure(s.name, s.failure, s.text))
		}
		return strings.Join(parts, "\n")
	default:
		f.Message = strings.ReplaceAll(string(f.Cause), "_", " ") + ", as on " + first.name + ": " + f.Message
		return out.failure(subject(g.members), f, first.text) + out.roll(g.members)
	}
}

// subject names one host, or counts several.
func subject(members []member) string {
	if len(members) == 1 {
		return members[0].name
	}
	return count(len(members), "host")
}

// roll lists the hosts that subject only counts.
func (s *Stream) roll(members []member) string {
	if len(members) == 1 {
		return ""
	}
	names := make([]string, len(members))
	for i, m := range members {
		names[i] = escape.Line(m.name)
	}
	return "  " + s.paint(faint, "hosts:") + " " + wrap(strings.Join(names, " "), len("  hosts: "), cmp.Or(s.width, defaultWidth)) + "\n"
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
