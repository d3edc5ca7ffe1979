package inventory

import (
	"strings"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/sshconfig"
)

// readList reads one HOST a line.
func (l *loader) readList(path, text string) error {
	// The hosts are counted before their much larger entries are made.
	type mention struct {
		name string
		line int
	}
	var mentions []mention
	for at, line := range lines(path, text) {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		if len(words) != 1 {
			return errorAt(at, "want one host on a line, found %d words", len(words))
		}
		names, err := l.ranges.hosts(words[0])
		if err != nil {
			return errorAt(at, "%v", err)
		}
		for _, name := range names {
			mentions = append(mentions, mention{name, at.Line})
		}
		if err := l.checkSize(at, len(mentions)); err != nil {
			return err
		}
	}
	for _, m := range mentions {
		l.inv.put(&entry{host: sshure.Host{Name: m.name}, at: sshconfig.Origin{File: path, Line: m.line}})
	}
	return nil
}
