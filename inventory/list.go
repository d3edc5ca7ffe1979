package inventory

import (
	"strings"

	"github.com/sshure/sshure"
)

// readList reads one HOST a line.
func (l *loader) readList(path, text string) error {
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
		if err := l.checkSize(at, len(names)); err != nil {
			return err
		}
		for _, name := range names {
			l.inv.put(&entry{host: sshure.Host{Name: name}, at: at})
		}
	}
	return nil
}
