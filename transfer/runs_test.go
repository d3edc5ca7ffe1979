package transfer

import (
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"testing"
)

func TestEachRunMakesItsOwnFolders(t *testing.T) {
	folder := func(name string) item { return item{staged: name, entry: entry{mode: fs.ModeDir}} }
	runs := withFolders(
		[][]item{{{staged: "s/a/1"}}, {{staged: "s/a/b/2"}, {staged: "s/a/b/3"}, {staged: "s/4"}}},
		[]item{folder("s/a"), folder("s/a/b"), folder("s/empty")})
	var got []string
	for _, it := range slices.Concat(runs...) {
		got = append(got, it.staged)
	}
	if want := "[s/a s/a/1 s/a/b s/empty s/a s/a/b s/a/b/2 s/a/b/3 s/4]"; fmt.Sprint(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestPacedInputDoesWithoutDots(t *testing.T) {
	in := input{fill: func(w io.Writer) error {
		for range 20 {
			if _, err := w.Write(make([]byte, record)); err != nil {
				return err
			}
		}
		return nil
	}}
	var meter Meter
	must(t, in.paced(0).fill(meter.counting(io.Discard)))
	if got, _ := meter.Bytes(); got != 20*record {
		t.Errorf("%d bytes passed", got)
	}
}

func TestFilesThatTarSawChange(t *testing.T) {
	run := []item{{from: "a"}, {from: "b"}, {from: "new\nline"}}
	for name, want := range map[string]int{"b": 1, `new\nline`: len(run)} {
		if got := changedIn(run, "tar: ./"+name+": file changed as we read it\n"); len(got) != want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestOnlyWhatWouldShrinkIsCompressed(t *testing.T) {
	dir := t.TempDir()
	build(t, dir, map[string]string{"noise": randomText(100_000), "text": strings.Repeat("a line of text\n", 10_000), "tiny": "x"})
	from, err := listLocal(t.Context(), dir, nil)
	must(t, err)
	for names, want := range map[string]bool{"text": true, "noise": false, "tiny": false, "tiny noise": false, strings.Repeat("tiny ", 20): true} {
		var run []item
		for name := range strings.FieldsSeq(names) {
			run = append(run, item{entry: from.entries[name], from: name})
		}
		if got := (&plan{from: from}).compressible(run...); got != want {
			t.Errorf("%s: got %v", names, got)
		}
	}
}
