package login

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	// maxPreamble bounds the text before the version line, and maxOpening the copy of
	// all the bytes before encryption starts.
	maxPreamble = 1 << 20
	maxOpening  = maxPreamble + 128<<10
	// Most connections only ever carry small messages. One that carries bulk
	// gets the large buffer, and so fewer system calls.
	smallBuffer = 2 << 10
	largeBuffer = 256 << 10

	msgKexInit     = 20
	msgNewKeys     = 21
	msgKexReply    = 31
	msgKexGEXReply = 33
)

// A Wire watches a connection for what x/crypto does not report: the text before
// the version line, the host's signature, and whether anything moves.
type Wire struct {
	net.Conn
	reader        *bufio.Reader
	writer        wholePackets
	reads, writes atomic.Int64
	// failed is set by an error that our own Close did not cause.
	failed, closed atomic.Bool
	// silent is set when keepalives went unanswered.
	silent atomic.Bool

	mu      sync.Mutex
	opening []byte
	sealed  bool
	// asked is when the first write since the last read began.
	asked time.Time
	waits [3]time.Duration // for the latest answers
}

// Watch wraps conn.
func Watch(conn net.Conn) *Wire {
	return &Wire{Conn: conn, reader: bufio.NewReaderSize(conn, smallBuffer), writer: wholePackets{w: conn}}
}

func (w *Wire) Read(p []byte) (int, error) {
	n, err := w.reader.Read(p)
	if w.reads.Add(1); n > 4*smallBuffer && w.reader.Size() == smallBuffer && w.reader.Buffered() == 0 {
		w.reader = bufio.NewReaderSize(w.Conn, largeBuffer)
	}
	if w.note(err); err != nil && w.silent.Load() {
		err = ErrSilent
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.asked.IsZero() {
		w.asked, w.waits = time.Time{}, [...]time.Duration{time.Since(w.asked), w.waits[0], w.waits[1]}
	}
	if !w.sealed && len(w.opening) < maxOpening {
		w.opening = append(w.opening, p[:n]...)
	}
	return n, err
}

func (w *Wire) Write(p []byte) (int, error) {
	w.writes.Add(1)
	w.mu.Lock()
	if w.asked.IsZero() {
		w.asked = time.Now()
	}
	w.mu.Unlock()
	n, err := w.writer.Write(p)
	w.note(err)
	return n, err
}

// RoundTrip returns the shortest of the latest waits for an answer. It is for the
// end of a login, whose last steps take turns; other messages may cross.
func (w *Wire) RoundTrip() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Min(w.waits[:])
}

func (w *Wire) note(err error) {
	if err != nil && !w.closed.Load() {
		w.failed.Store(true)
	}
}

// Close is how x/crypto ends a connection after a disconnect message, which makes
// no read fail.
func (w *Wire) Close() error {
	w.closed.Store(true)
	return w.Conn.Close()
}

// Broken reports whether the connection has ended. After a cut it is true before
// x/crypto closes the channels, which look the same then as after a clean end.
func (w *Wire) Broken() bool { return w.failed.Load() || w.closed.Load() }

// An Opening is what a server sent in the clear.
type Opening struct {
	// Preamble is the text before the version line.
	Preamble string
	Version  string
	// HostKeyOffer lists the host key algorithms that the server has.
	HostKeyOffer []string
	// HostKey and Signature come from the key exchange's reply, unverified.
	HostKey, Signature []byte
}

// Opening stops the copying and returns what has arrived.
func (w *Wire) Opening() Opening {
	w.mu.Lock()
	data := w.opening
	w.opening, w.sealed = nil, true
	w.mu.Unlock()

	var o Opening
	for offset := 0; o.Version == ""; {
		line, rest, whole := bytes.Cut(data[offset:], []byte("\n"))
		switch {
		case !whole:
			return Opening{Preamble: string(data)}
		case bytes.HasPrefix(line, []byte(versionPrefix)):
			o.Preamble, o.Version, data = string(data[:offset]), string(bytes.TrimSpace(line)), rest
		default:
			offset += len(line) + 1
		}
	}
	// A packet is its length, the padding's length, a message and the padding.
	for len(data) > 5 && data[5] != msgNewKeys {
		size := int64(binary.BigEndian.Uint32(data))
		if size < 2 || size > int64(len(data)-4) {
			break
		}
		var reply struct {
			HostKey, Exchange, Signature []byte
			Padding                      []byte `ssh:"rest"`
		}
		if (data[5] == msgKexReply || data[5] == msgKexGEXReply) && ssh.Unmarshal(data[6:4+size], &reply) == nil {
			o.HostKey, o.Signature = reply.HostKey, reply.Signature
		}
		var offer struct {
			Cookie              [16]byte
			Exchanges, HostKeys []string
			Rest                []byte `ssh:"rest"`
		}
		if data[5] == msgKexInit && ssh.Unmarshal(data[6:4+size], &offer) == nil {
			o.HostKeyOffer = offer.HostKeys
		}
		data = data[4+size:]
	}
	return o
}
