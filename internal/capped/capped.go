// Package capped collects output from a source that may never stop.
package capped

import "fmt"

// A Buffer is a writer that fails rather than hold more than Limit bytes.
type Buffer struct {
	Limit int
	Data  []byte
}

func (b *Buffer) Write(p []byte) (int, error) {
	if len(b.Data)+len(p) > b.Limit {
		return 0, fmt.Errorf("the output is longer than the limit of %d bytes", b.Limit)
	}
	b.Data = append(b.Data, p...)
	return len(p), nil
}
