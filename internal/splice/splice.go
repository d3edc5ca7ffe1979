// Package splice joins two streams, as every forward does.
package splice

import (
	"errors"
	"io"

	"golang.org/x/crypto/ssh"
)

// copySize spans several SSH packets, so that a busy socket costs fewer calls.
const copySize = 128 << 10

// Join copies each of a and b to the other until both have ended, and closes
// them. The end of one direction is passed on by CloseWrite, where there is one,
// and the other direction goes on.
func Join(a, b io.ReadWriteCloser) { join(a, b, nil) }

// Channel is like [Join], but also ends once the peer has closed the channel and
// all that it sent has been passed on.
func Channel(channel ssh.Channel, requests <-chan *ssh.Request, other io.ReadWriteCloser) {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		ssh.DiscardRequests(requests)
	}()
	join(channel, other, closed)
}

func join(a, b io.ReadWriteCloser, aClosed <-chan struct{}) {
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		pump(a, b)
	}()
	pump(b, a)
	select {
	case <-answered:
	case <-aClosed:
	}
	a.Close()
	b.Close()
	<-answered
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
