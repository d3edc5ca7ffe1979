package report

import (
	"io"
	"sync"
	"time"

	"github.com/sshure/sshure/internal/escape"
)

const (
	progressInterval = 200 * time.Millisecond
	eraseLine        = "\r\x1b[K"
)

// showProgress keeps text on the last line of a terminal until stop is called.
func (s *Screen) showProgress(text func() string) (stop func()) {
	if !s.Stderr.styled {
		return func() {}
	}
	done := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		ticker := time.NewTicker(progressInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				s.drawProgress(text())
			case <-done:
				s.drawProgress("")
				return
			}
		}
	})
	return func() {
		close(done)
		drawing.Wait()
	}
}

func (s *Screen) drawProgress(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if text == "" || s.midLine {
		s.clearProgress()
		return
	}
	// A line that wraps cannot be erased.
	line := []rune(escape.Line(text))
	line = line[:min(len(line), s.Stderr.width-1)]
	_, _ = io.WriteString(s.Stderr.w, eraseLine+s.Stderr.paint(faint, string(line)))
	s.progressShown = true
}

func (s *Screen) clearProgress() {
	if s.progressShown {
		_, _ = io.WriteString(s.Stderr.w, eraseLine)
		s.progressShown = false
	}
}
