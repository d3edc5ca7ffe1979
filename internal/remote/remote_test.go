package remote

import (
	"bytes"
	"io"
	"os/exec"
	"strings"
	"testing"
	"testing/iotest"
)

func FuzzQuote(f *testing.F) {
	for _, seed := range []string{"", "a b", `'`, `\'\\`, "!!", "a\nb", "$(id) `id` *", "\xff\xfe", "%s\\c", strings.Repeat(`'\`, 900)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, word string) {
		if strings.Contains(word, "\x00") || len(word) > 4000 {
			return
		}
		got, err := exec.Command("sh", "-c", viaSh("printf %s "+Quote(word))).Output()
		if err != nil || string(got) != word {
			t.Errorf("%q came back as %q, %v", word, got, err)
		}
	})
}

// Whatever surrounds the announcement and however it is cut into packets, the
// reader gets exactly what follows it.
func FuzzStream(f *testing.F) {
	const token = "sshure:NONCE "
	f.Add("", "")
	f.Add("Welcome!\n", "output\n")
	f.Add("no line break sshure:NON", token+"start 9\n")
	f.Add(strings.Repeat("x", 9000), "\x00\xff")
	f.Fuzz(func(t *testing.T, noise, output string) {
		if strings.Contains(noise, token) {
			return
		}
		wire := noise + token + "start 42\n" + output
		for _, source := range []io.Reader{strings.NewReader(wire), iotest.OneByteReader(strings.NewReader(wire))} {
			var events []event
			s := newStream(source)
			s.scan(token, func(e event) { events = append(events, e) }, eventStart)
			got, _ := io.ReadAll(s)
			if len(events) != 1 || events[0] != (event{eventStart, "42"}) || string(got) != output {
				t.Errorf("events %v, output %q", events, got)
			}
		}
	})
}

func TestStreamBoundsNoise(t *testing.T) {
	flood := bytes.NewReader(bytes.Repeat([]byte("T "), maxNoise))
	s := newStream(flood)
	s.scan("T ", func(event) {}, eventStart)
	if s.found || len(s.text()) > keptNoise || flood.Len() == 0 {
		t.Errorf("found %v, kept %d bytes, left %d unread", s.found, len(s.text()), flood.Len())
	}
}

func TestScriptCutShortDoesNotRun(t *testing.T) {
	p := newPlan(8000, false)
	boot := p.fetch("echo first\necho second")
	for _, test := range []struct {
		cut  int
		runs bool
	}{{0, true}, {3, false}, {14, false}} {
		cmd := exec.Command("sh", "-c", boot)
		cmd.Stdin = strings.NewReader(p.scripts[0][:len(p.scripts[0])-test.cut])
		out, _ := cmd.Output()
		if strings.Contains(string(out), "first") != test.runs {
			t.Errorf("without its last %d bytes the script printed %q", test.cut, out)
		}
	}
}

func TestSudoRefusal(t *testing.T) {
	for text, want := range map[string]SudoReason{
		"sudo: unable to resolve host x\nsudo: a password is required\n":                       SudoNeedsPassword,
		"sudo-rs: interactive authentication is required\n":                                    SudoNeedsPassword,
		"Sorry, user a is not allowed to execute '/bin/sh -c a password is required' as root.": SudoDenied,
		"a is not in the sudoers file.\n":                                                      SudoDenied,
		"sudo: /etc/sudoers is world writable\n":                                               SudoFailed,
	} {
		if got := SudoRefusal(text); got.Reason != want {
			t.Errorf("%q: reason %d, want %d", text, got.Reason, want)
		}
	}
}
