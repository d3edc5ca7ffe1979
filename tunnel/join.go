package tunnel

import (
	"errors"
	"io"
	"sync"
)

// copySize spans several SSH packets, so that a busy socket costs fewer calls.
const copySize = 128 << 10

// Join copies each of a and b to the other until both have ended, and closes
// them. The end of one direction is passed on by CloseWrite, where there is one,
// and the other direction goes on.
func Join(a, b io.ReadWriteCloser) {
	var other sync.WaitGroup
	other.Go(func() { pump(a, b) })
	pump(b, a)
	other.Wait()
	a.Close()
	b.Close()
}

func pump(dst, src io.ReadWriteCloser) {
	// Most connections are small or idle, so the buffer grows with use.
	buf := make([]byte, copySize/16)
	for {
		n, err := src.Read(buf)
		if n > 0 {
			if _, err := dst.Write(buf[:n]); err != nil {
				// What dst sent before it went away is still on its way to src.
				return
			}
		}
		if err != nil {
			if half, ok := dst.(interface{ CloseWrite() error }); ok && errors.Is(err, io.EOF) {
				_ = half.CloseWrite()
			} else {
				dst.Close()
			}
			return
		}
		if n == len(buf) && n < copySize {
			buf = make([]byte, copySize)
		}
	}
}
