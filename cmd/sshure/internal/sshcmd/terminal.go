package sshcmd

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"sync/atomic"

	"golang.org/x/crypto/ssh"
	"golang.org/x/term"

	"github.com/sshure/sshure/sshconfig"
)

// A terminal ties ours, if we have one, to one on the host.
type terminal struct {
	*session
	channel ssh.Channel
	cooked  atomic.Pointer[term.State] // set while ours is raw
	hungUp  atomic.Bool
	stop    context.CancelFunc
}

// A size is a terminal's, as the protocol carries it.
type size struct{ Columns, Rows, Width, Height uint32 }

// wantsTerminal reports whether to ask the host for a terminal, and whether
// only the lack of one on stdin speaks against it.
func (s *session) wantsTerminal() (want, lacking bool) {
	mode := s.settings.Get(sshconfig.RequestTTY)
	if mode == "no" || mode == "auto" && s.command() != "" || s.settings.Get(sshconfig.SessionType) == "none" {
		return false, false
	}
	want = mode == "force" || term.IsTerminal(stdin()) && !s.settings.Bool(sshconfig.StdinNull)
	return want, !want
}

// openTerminal returns nil if the session goes without one.
func (s *session) openTerminal(channel ssh.Channel) (*terminal, error) {
	want, lacking := s.wantsTerminal()
	if lacking {
		s.log.printf(levelInfo, "Pseudo-terminal will not be allocated because stdin is not a terminal.")
	}
	if !want {
		return nil, nil
	}
	name := os.Getenv("TERM")
	for _, variable := range s.settings.List(sshconfig.SetEnv) {
		if value, ok := strings.CutPrefix(variable, "TERM="); ok {
			name = value
		}
	}
	resized, stopWatching := watchSize()
	now := currentSize()
	request := append(ssh.Marshal(struct{ Name string }{name}), ssh.Marshal(now)...)
	request = append(request, ssh.Marshal(struct{ Modes []byte }{append(terminalModes(), 0)})...)
	if ok, _ := channel.SendRequest("pty-req", true, request); !ok {
		stopWatching()
		err := errors.New("PTY allocation request failed on channel 0")
		if s.settings.Get(sshconfig.RequestTTY) != "auto" {
			return nil, err
		}
		s.log.printf(levelError, "%v", err)
		return nil, nil
	}
	t := &terminal{session: s, channel: channel, stop: stopWatching}
	t.makeRaw()
	go func() {
		for range resized {
			if next := currentSize(); next != now {
				now = next
				_, _ = channel.SendRequest("window-change", false, ssh.Marshal(now))
			}
		}
	}()
	return t, nil
}

func (t *terminal) makeRaw() {
	if state, err := term.MakeRaw(stdin()); err == nil { // With -tt there may be no terminal.
		t.cooked.Store(state)
		t.log.raw.Store(true)
	}
}

func (t *terminal) restore() {
	if state := t.cooked.Swap(nil); state != nil {
		_ = term.Restore(stdin(), state)
		t.log.raw.Store(false)
	}
}

func (t *terminal) close() {
	t.stop()
	t.restore()
	t.log.printf(levelInfo, "Connection to %s closed.", t.settings.HostName)
}

const escapeHelp = `~?
Supported escape sequences:
 ~.   - end the connection
 ~B   - send a BREAK to the host
 ~^Z  - suspend ssh
 ~#   - list the forwards
 ~?   - this message
 ~~   - send the escape character
(An escape counts only at the start of a line.)
`

// withEscapes acts on the escape sequences in input, and takes them out.
func (t *terminal) withEscapes(input io.Reader) io.Reader {
	char := t.settings.Get(sshconfig.EscapeChar)
	if char == "none" {
		return input
	}
	say := func(text string) {
		_, _ = os.Stderr.WriteString(strings.NewReplacer("~", char, "\n", "\r\n").Replace(text))
	}
	return &escapes{input: input, char: char[0], act: func(key byte) bool {
		switch key {
		case '.':
			say("~.\n")
			t.hungUp.Store(true)
			_ = t.conn.Close()
		case 'B':
			say("~B\n")
			_, _ = t.channel.SendRequest("break", false, ssh.Marshal(struct{ Milliseconds uint32 }{1000}))
		case 'Z' & 31:
			say("~^Z [suspend ssh]\n")
			t.restore()
			suspend()
			t.makeRaw()
		case '#':
			say("~#\n")
			for _, listener := range t.listeners {
				f := listener.Forward()
				t.log.printf(levelInfo, "%s %s to %s", f.Kind, f.Listen, describeTarget(f))
			}
		case '?':
			say(escapeHelp)
		case '&', 'C', 'I', 'R', 'V', 'v':
			say("~" + string(key) + " is not available in sshure\n")
		default:
			return false
		}
		return true
	}}
}
