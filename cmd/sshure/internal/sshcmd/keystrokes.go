package sshcmd

import (
	"io"
	"math/rand/v2"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	// beat is the default interval of ObscureKeystrokeTiming.
	beat = 20 * time.Millisecond
	// maxKeystroke tells typing from pasted or piped text, which is not held back.
	maxKeystroke = 256
)

// obscureKeystrokes sends what is typed on a fixed beat. For one to three seconds
// after a key, an empty beat gets a request that sshd ignores, and that has the size
// of a key once it is padded.
func obscureKeystrokes(channel ssh.Channel, input io.Reader) {
	typed := make(chan []byte)
	go func() {
		defer close(typed)
		for buf := make([]byte, 32<<10); ; {
			n, err := input.Read(buf)
			if n > 0 {
				typed <- append([]byte(nil), buf[:n]...)
			}
			if err != nil {
				return
			}
		}
	}()
	ticker := time.NewTicker(beat)
	defer ticker.Stop()
	var quietFrom time.Time
	for err := error(nil); err == nil; {
		beats := ticker.C
		if time.Now().After(quietFrom) {
			beats = nil
		}
		select {
		case <-beats:
			_, err = channel.SendRequest("-", false, nil)
		case keys, open := <-typed:
			switch {
			case !open:
				return
			case len(keys) > maxKeystroke:
			case beats == nil:
				ticker.Reset(beat)
			default:
				<-beats
			}
			quietFrom = time.Now().Add(time.Second + rand.N(2*time.Second))
			_, err = channel.Write(keys)
		}
	}
}
