package login

import (
	"io"
	"sync"
	"time"
)

const (
	// firstPart is the size of x/crypto's write buffer. It writes a longer packet as
	// that much, and then the rest.
	firstPart = 4096
	// partPatience is how long a write of that size waits for a rest that may not exist.
	partPatience = 10 * time.Millisecond
)

// wholePackets joins the two parts of a long packet. That halves the system calls
// of an upload and the times that the server is woken.
type wholePackets struct {
	w io.Writer

	mu    sync.Mutex
	held  []byte
	timer *time.Timer
}

func (j *wholePackets) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case len(j.held) > 0:
		j.timer.Stop()
		j.held = append(j.held, p...)
		if err := j.flush(); err != nil {
			return 0, err
		}
		return len(p), nil
	case len(p) != firstPart:
		return j.w.Write(p)
	case j.timer == nil:
		j.timer = time.AfterFunc(partPatience, j.giveUp)
	default:
		j.timer.Reset(partPatience)
	}
	j.held = append(j.held, p...)
	return len(p), nil
}

func (j *wholePackets) giveUp() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.held) > 0 {
		_ = j.flush() // A broken connection also fails its reader.
	}
}

func (j *wholePackets) flush() error {
	_, err := j.w.Write(j.held)
	j.held = j.held[:0]
	return err
}
