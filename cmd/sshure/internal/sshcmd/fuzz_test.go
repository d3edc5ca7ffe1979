package sshcmd

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"web", "-vvp22 a@web -t -- ls -l", "-L 1:h:2 -W [::1]:2 -J a,b ssh://u@web:2", "-l a\nProxyCommand web", "-e"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		c, err := parse(strings.Split(line, " "))
		if err != nil || c.has('V') || c.has('Q') {
			return
		}
		if c.host == "" || c.host[0] == '-' {
			t.Errorf("%q names the host %q", line, c.host)
		}
		if options := strings.Join(c.options(), " "); !c.has('o') && strings.Contains(options, "\n") {
			t.Errorf("%q put a line break in the options %q", line, options)
		}
	})
}

// However the keys are split into reads, the same ones pass and the same escapes act.
func FuzzEscapes(f *testing.F) {
	for _, seed := range []string{"~.", "a~.\r~.b", "~~.\n~x~", "~.~.\r\n~"} {
		f.Add([]byte(seed))
	}
	filter := func(input io.Reader) (passed []byte, acted int) {
		passed, _ = io.ReadAll(&escapes{input: input, char: '~', act: func(key byte) bool {
			if key == '.' {
				acted++
			}
			return key == '.'
		}})
		return passed, acted
	}
	f.Fuzz(func(t *testing.T, keys []byte) {
		whole, n := filter(bytes.NewReader(keys))
		single, m := filter(iotest.OneByteReader(bytes.NewReader(keys)))
		if !bytes.Equal(whole, single) || n != m || !bytes.Contains(keys, []byte("~")) && !bytes.Equal(whole, keys) {
			t.Errorf("%q: %q with %d escapes at once, %q with %d one by one", keys, whole, n, single, m)
		}
	})
}
