package transport

import (
	"net"
	"syscall"
)

// smallRead is the size below which a read is taken for a message that its
// sender may be waiting to follow with another.
const smallRead = 4096

// quickAck acknowledges small messages at once. sshd leaves Nagle's algorithm
// on, so a delayed acknowledgement would hold its next message back for 40 ms.
type quickAck struct {
	*net.TCPConn
	raw syscall.RawConn
}

// Tune spares a TCP connection the stalls that SSH's small messages cause, and the
// wait for its receive window to grow.
func Tune(conn net.Conn) net.Conn {
	if tcp, ok := conn.(*net.TCPConn); ok {
		if raw, err := tcp.SyscallConn(); err == nil {
			_ = raw.Control(widenWindow)
			return quickAck{tcp, raw}
		}
	}
	return conn
}

// widenWindow makes room for a download from the start. With large segments, as
// between cloud regions, Linux's first window is slower to grow than the sender.
// Raising the low-water mark enlarges the buffer for good, and unlike SO_RCVBUF
// leaves the kernel free to enlarge it further.
func widenWindow(fd uintptr) {
	const room = 4 << 20
	if syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVLOWAT, room) == nil {
		_ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVLOWAT, 1)
	}
}

func (c quickAck) Read(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p)
	if err == nil && n < smallRead {
		_ = c.raw.Control(func(fd uintptr) {
			_ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, 1)
		})
	}
	return n, err
}
