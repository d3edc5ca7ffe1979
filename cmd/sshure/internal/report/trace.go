package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/internal/pubkey"
)

// Trace returns hooks that describe each step of a login on stderr, for -v.
func (s *Screen) Trace() *sshure.Trace {
	say := func(hop, format string, args ...any) {
		s.Stderr.print(s.Stderr.paint(faint, escape.Line("["+hop+"] "+fmt.Sprintf(format, args...))) + "\n")
	}
	return &sshure.Trace{
		Dial: func(hop, address, route string, took time.Duration, err error) {
			if route != "" {
				address += " through " + route
			}
			if err != nil {
				say(hop, "no connection to %s: %v (%s)", address, err, brief(took))
				return
			}
			say(hop, "connected to %s (%s)", address, brief(took))
		},
		Handshake: func(hop string, h sshure.Handshake) {
			say(hop, "server %s", h.ServerVersion)
			say(hop, "key exchange %s, cipher %s (%s)", h.Algorithms.KeyExchange,
				strings.TrimSpace(h.Algorithms.Write.Cipher+" "+h.Algorithms.Write.MAC), brief(h.Took))
			if h.HostKey != nil {
				say(hop, "host key %s %s", h.Algorithms.HostKey, pubkey.Fingerprint(h.HostKey))
			}
			if len(h.Methods) > 0 {
				say(hop, "server takes %s", strings.Join(h.Methods, ", "))
			}
		},
		Attempt: func(hop string, a sshure.Attempt) {
			name := strings.TrimSpace(a.Kind + " " + shortPath(a.Name))
			if a.Key != nil {
				name += " " + pubkey.Fingerprint(a.Key)
			}
			say(hop, "%s: %s (%s)", name, describeOutcome(a), brief(a.Took))
		},
		Banner: func(hop, text string) {
			for line := range strings.Lines(text) {
				say(hop, "banner: %s", strings.TrimRight(line, "\r\n"))
			}
		},
		SystemSSH: func(hop, reason string) { say(hop, "using the system's ssh: %s", reason) },
		Note:      func(hop, text string) { say(hop, "%s", text) },
		Done: func(hop string, took time.Duration, err error) {
			if err != nil {
				say(hop, "login failed: %s (%s)", explain(err).Message, brief(took))
				return
			}
			say(hop, "logged in (%s)", brief(took))
		},
	}
}

func brief(d time.Duration) time.Duration { return d.Round(100 * time.Microsecond) }
