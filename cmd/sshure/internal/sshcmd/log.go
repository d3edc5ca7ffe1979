package sshcmd

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/sshconfig"
)

// A level is a value of LogLevel.
type level int

const (
	levelFatal level = iota + 1
	levelError
	levelInfo
	levelVerbose
	levelDebug
)

func levelOf(name string) level {
	return level(slices.Index([]string{"QUIET", "FATAL", "ERROR", "INFO", "VERBOSE", "DEBUG", "DEBUG2", "DEBUG3"}, name))
}

// A logger writes our own messages, to stderr or the file of -E.
type logger struct {
	file  *os.File
	level level
	raw   atomic.Bool // the terminal needs a carriage return with each line
}

func (l *logger) printf(at level, format string, args ...any) {
	if at > l.level {
		return
	}
	text := escape.Text(fmt.Sprintf(format, args...)) + "\n"
	if l.raw.Load() {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	_, _ = l.file.WriteString(text)
}

func (l *logger) warn(lines []string) {
	for _, line := range lines {
		l.printf(levelError, "%s", line)
	}
}

const keyChanged = "WARNING: REMOTE HOST IDENTIFICATION HAS CHANGED!"

// A watcher remembers from a login what ssh's messages mention.
type watcher struct {
	mu      sync.Mutex
	methods []string
}

// watchLogin adds to trace the hooks for what ssh shows without -v.
func watchLogin(trace *sshure.Trace, log *logger) *watcher {
	w, verbose := &watcher{}, trace.Handshake
	trace.Handshake = func(hop string, h sshure.Handshake) {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.methods = h.Methods; verbose != nil {
			verbose(hop, h)
		}
	}
	trace.ProxyOutput = func(_, text string) { _, _ = os.Stderr.WriteString(text) }
	trace.Banner = func(_, text string) {
		if log.level >= levelInfo {
			_, _ = os.Stderr.WriteString(text)
		}
	}
	return w
}

// headline returns the line by which ssh reports the same failure, if it has
// one. Scripts and tools such as Ansible look for these words.
func (w *watcher) headline(e *sshure.LoginError, s *sshconfig.Settings) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	who, name, where := s.User+"@"+s.HostName, s.HostName, fmt.Sprintf("%s port %d", s.HostName, s.Port)
	if e.Jump {
		who, name, where = e.Hop, e.Hop, e.Hop
	}
	switch e.Cause {
	case sshure.NameNotFound:
		return fmt.Sprintf("ssh: Could not resolve hostname %s: Name or service not known\n", name)
	case sshure.ConnectionRefused:
		if !e.Certain {
			return ""
		}
		return fmt.Sprintf("ssh: connect to host %s: Connection refused\n", where)
	case sshure.ConnectionTimeout:
		return fmt.Sprintf("ssh: connect to host %s: Connection timed out\n", where)
	case sshure.NoCommonAlgorithm:
		return fmt.Sprintf("Unable to negotiate with %s\n", where)
	case sshure.HostKeyChanged:
		return keyChanged + "\nHost key verification failed.\n"
	case sshure.HostKeyUnknown, sshure.HostKeyRevoked, sshure.HostCertificateInvalid:
		return "Host key verification failed.\n"
	case sshure.NotSSH, sshure.Throttled, sshure.ProxyFailed:
		return ""
	default:
		return fmt.Sprintf("%s: Permission denied (%s).\n", who, strings.Join(w.methods, ","))
	}
}
