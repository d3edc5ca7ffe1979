package transfer

import (
	"fmt"
	"io"
	"io/fs"
	"slices"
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
	sink := meteredWriter{sink: io.Discard, meter: new(Meter)}
	must(t, in.paced(0).fill(&sink))
	if got, _ := sink.meter.Bytes(); got != 20*record {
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
