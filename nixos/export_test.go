package nixos

import (
	"bufio"
	"bytes"
	"slices"
	"testing"
)

func FuzzDecoder(f *testing.F) {
	f.Add("/nix/store/a", []byte{})
	f.Add("eight by", []byte(message{}.number(1<<62).text("short")))
	f.Fuzz(func(t *testing.T, text string, rest []byte) {
		want := []string{text, "", text}
		d := decoder{Reader: bufio.NewReader(bytes.NewReader(append(message{}.list(want), rest...)))}
		if got := d.list(); !slices.Equal(got, want) || d.err != nil {
			t.Errorf("got %q, %v", got, d.err)
		}
		if got := d.list(); len(got) > len(rest) {
			t.Errorf("%d bytes gave %d texts", len(rest), len(got))
		}
	})
}
