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
	if len(b.Data)+len(p) > cap(b.Data) { // append's small steps would leave five times the data as garbage
		b.Data = append(make([]byte, 0, min(2*cap(b.Data)+len(p), b.Limit)), b.Data...)
	}
	b.Data = append(b.Data, p...)
	return len(p), nil
}

// A Tail is a writer that keeps only the last Limit bytes.
type Tail struct {
	Limit int
	Data  []byte
}

func (t *Tail) Write(p []byte) (int, error) {
	t.Data = append(t.Data, p...)
	t.Data = t.Data[max(0, len(t.Data)-t.Limit):]
	return len(p), nil
}
