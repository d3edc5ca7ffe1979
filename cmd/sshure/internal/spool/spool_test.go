package spool

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
)

func TestBufferKeepsEverySizeAndLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	for _, size := range []int{0, 1, memoryLimit, memoryLimit + 1, 5 * memoryLimit} {
		want := make([]byte, size)
		rand.Read(want)
		var b Buffer
		_, _ = b.Write(want[:size/2])
		_, _ = b.Write(want[size/2:])
		if got, err := io.ReadAll(b.Reader()); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%d bytes came back as %d: %v", size, len(got), err)
		}
		if len(b.memory) > memoryLimit {
			t.Errorf("%d bytes are in memory", len(b.memory))
		}
		b.Close()
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestReplayGivesEveryReaderEverything(t *testing.T) {
	want := make([]byte, 3*memoryLimit+7)
	rand.Read(want)
	next := Replay(iotest.HalfReader(bytes.NewReader(want)))
	check := func() {
		if got, err := io.ReadAll(next()); err != nil || !bytes.Equal(got, want) {
			t.Errorf("got %d of %d bytes: %v", len(got), len(want), err)
		}
	}
	var readers sync.WaitGroup
	for range 8 {
		readers.Go(check)
	}
	readers.Wait()
	check()
}

func TestReplayStartsAFileWhereItStands(t *testing.T) {
	path := filepath.Join(t.TempDir(), "input")
	_ = os.WriteFile(path, []byte("read|rest"), 0o600)
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	_, _ = file.Read(make([]byte, len("read|")))
	next := Replay(file)
	for range 2 {
		if got, _ := io.ReadAll(next()); string(got) != "rest" {
			t.Errorf("got %q", got)
		}
	}
}

func TestReplayNeverTakesAnErrorForTheEnd(t *testing.T) {
	broken := errors.New("broken")
	next := Replay(io.MultiReader(strings.NewReader("some"), iotest.ErrReader(broken)))
	for range 2 {
		if got, err := io.ReadAll(next()); string(got) != "some" || !errors.Is(err, broken) {
			t.Errorf("got %q, %v", got, err)
		}
	}
}
