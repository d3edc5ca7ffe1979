package spool

import (
	"io"
	"math"
	"os"
	"sync"
)

// Replay returns a function that gives readers of all of source, however late
// they start. It reads source no further than its fastest reader, so a source
// that never ends holds nobody up. What it has read is kept until the process ends.
func Replay(source io.Reader) func() io.Reader {
	if file, ok := source.(*os.File); ok {
		info, statErr := file.Stat()
		if start, err := file.Seek(0, io.SeekCurrent); err == nil && statErr == nil && info.Mode().IsRegular() {
			return func() io.Reader { return io.NewSectionReader(file, start, math.MaxInt64-start) }
		}
	}
	shared := &recording{source: source}
	shared.grown.L = &shared.mu
	return func() io.Reader { return &playback{recording: shared} }
}

type recording struct {
	source io.Reader

	mu    sync.Mutex
	grown sync.Cond
	kept  Buffer
	// reading is set while one playback waits for the source on behalf of all.
	reading bool
	err     error
}

type playback struct {
	*recording
	offset int64
}

func (r *playback) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.offset == r.kept.Size() && len(p) > 0 {
		switch {
		case r.err != nil:
			return 0, r.err
		case r.reading:
			r.grown.Wait()
		default:
			r.extend(p)
		}
	}
	n, err := r.kept.ReadAt(p[:min(int64(len(p)), r.kept.Size()-r.offset)], r.offset)
	r.offset += int64(n)
	return n, err
}

// extend reads the source once, without keeping slower playbacks waiting.
func (r *recording) extend(scratch []byte) {
	r.reading = true
	r.mu.Unlock()
	n, err := r.source.Read(scratch)
	r.mu.Lock()
	if _, writeErr := r.kept.Write(scratch[:n]); writeErr != nil {
		err = writeErr
	}
	r.reading, r.err = false, err
	r.grown.Broadcast()
}
