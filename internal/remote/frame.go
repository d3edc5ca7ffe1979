package remote

import (
	"bytes"
	"io"
	"strings"
	"sync"
)

// Before a job starts, the host reports events: the token, a name, perhaps an
// argument, and a line break or a semicolon. All else until then is noise.
const (
	eventStart  = "start"  // PID: the job starts, and the rest of stdout is its own
	eventStdout = "stdout" // the rest of stdout is the job's; eventLast follows
	eventStderr = "stderr" // the rest of stderr is the job's
	eventRead   = "read"   // N: the host waits for script N on stdin
	eventCsh    = "csh"    // the login shell is csh, and nothing ran
	eventRoot   = "root"   // the login is uid 0, and nothing ran
	eventSudo   = "sudo"   // PID: what follows comes from sudo
	eventAsk    = "ask"    // N: the Nth sudo wants the password
	eventLast   = "last"   // as eventAsk, but the job follows, and the rest of stderr is its own

	// These two are our own, and no host can spell them.
	eventEnd   = ";end"
	eventFlood = ";flood"
)

const (
	keptNoise = 4 << 10 // how much noise is kept to explain a failure
	maxNoise  = 4 << 20 // no start-up file prints this much
	maxEvent  = 64
)

type event struct{ name, arg string }

// A stream is a job's stdout or stderr, less everything before the job began.
type stream struct {
	source io.Reader
	ready  chan struct{} // closed when scan has returned
	rest   []byte        // read by scan, but the job's
	found  bool          // scan saw the job begin

	mu    sync.Mutex
	noise []byte // since the last event
}

func newStream(source io.Reader) *stream {
	return &stream{source: source, ready: make(chan struct{})}
}

// scan reports events until one of them hands the stream to the job.
func (s *stream) scan(token string, report func(event), last ...string) {
	defer close(s.ready)
	var pending []byte
	chunk := make([]byte, 1024)
	for total := 0; total < maxNoise; {
		n, err := s.source.Read(chunk)
		total += n
		pending = append(pending, chunk[:n]...)
		for {
			noise, e, rest := nextEvent(pending, token)
			s.keep(noise, e.name != "")
			pending = rest
			if e.name == "" {
				break
			}
			report(e)
			for _, name := range last {
				if e.name == name {
					s.rest, s.found = pending, true
					return
				}
			}
		}
		if err != nil {
			s.keep(pending, false)
			report(event{name: eventEnd})
			return
		}
	}
	report(event{name: eventFlood})
}

// nextEvent splits data at its first whole event. If there is none, rest is the
// end of data that could still become one.
func nextEvent(data []byte, token string) (noise []byte, e event, rest []byte) {
	for from := 0; ; {
		at := bytes.Index(data[from:], []byte(token))
		if at < 0 {
			at = max(from, len(data)-len(token)+1)
			for !strings.HasPrefix(token, string(data[at:])) {
				at++
			}
			return data[:at], event{}, data[at:]
		}
		at += from
		from = at + len(token)
		body := data[from:min(len(data), from+maxEvent)]
		end := bytes.IndexAny(body, "\n;")
		if end < 0 && len(body) < maxEvent {
			return data[:at], event{}, data[at:]
		}
		if e.name, e.arg, _ = strings.Cut(string(body[:max(end, 0)]), " "); e.name != "" {
			return data[:at], e, data[from+end+1:]
		}
	}
}

func (s *stream) keep(noise []byte, reset bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if reset {
		s.noise = s.noise[:0]
		return
	}
	s.noise = append(s.noise, noise[:min(len(noise), keptNoise-len(s.noise))]...)
}

func (s *stream) text() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return string(s.noise)
}

// Read returns the job's output. If the stream never announced the job, what
// was kept of it is all there is.
func (s *stream) Read(p []byte) (int, error) {
	<-s.ready
	if !s.found {
		s.rest, s.found = []byte(s.text()), true
	}
	if len(s.rest) > 0 {
		n := copy(p, s.rest)
		s.rest = s.rest[n:]
		return n, nil
	}
	return s.source.Read(p)
}
