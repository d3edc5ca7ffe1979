package login

import (
	"strings"
	"testing"
)

func FuzzOpening(f *testing.F) {
	f.Add("Exceeded MaxStartups\r\n")
	f.Add("hello\nSSH-2.0-x\r\n\x00\x00\x00\x11\x00\x1f\x00\x00\x00\x01k\x00\x00\x00\x01e\x00\x00\x00\x01s")
	f.Add("SSH-2.0-x\n\xff\xff\xff\xff\x00\x1f")
	f.Fuzz(func(t *testing.T, sent string) {
		o := (&Wire{opening: []byte(sent)}).Opening()
		rest, ok := strings.CutPrefix(sent, o.Preamble)
		if !ok || !strings.HasPrefix(rest, o.Version) || !strings.Contains(rest, string(o.Signature)) {
			t.Errorf("%q gave %+v", sent, o)
		}
	})
}
