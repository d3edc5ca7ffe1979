package login

import (
	"bytes"
	"io"
	"testing"
)

func TestEveryWriteArrivesInOrder(t *testing.T) {
	r, w := io.Pipe()
	joiner := wholePackets{w: w}
	var want []byte
	var writes [][]byte
	// The last one has no second part.
	for i, size := range []int{10, firstPart, 28000, firstPart, firstPart, firstPart + 1, firstPart} {
		writes = append(writes, bytes.Repeat([]byte{byte(i)}, size))
		want = append(want, writes[i]...)
	}
	go func() {
		for _, data := range writes {
			if n, err := joiner.Write(data); n != len(data) || err != nil {
				w.Close()
			}
		}
	}()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(r, got); err != nil || !bytes.Equal(got, want) {
		t.Errorf("the bytes differ: %v", err)
	}
}
