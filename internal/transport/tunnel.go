package transport

import (
	"io"
	"net"
)

// Detach returns a view of a channel through a jump host whose Close ends reads
// at once. The channel's own Close waits for an answer from the far end, which a
// stalled link never gives.
func Detach(channel net.Conn) net.Conn {
	reader, writer := io.Pipe()
	go func() {
		_, err := io.Copy(writer, channel)
		writer.CloseWithError(err)
	}()
	return &detached{channel, reader}
}

type detached struct {
	net.Conn
	reader *io.PipeReader
}

func (d *detached) Read(p []byte) (int, error) { return d.reader.Read(p) }

func (d *detached) CloseWrite() error { return d.Conn.(halfCloser).CloseWrite() }

type halfCloser interface{ CloseWrite() error }

func (d *detached) Close() error {
	go d.Conn.Close()
	return d.reader.Close()
}
