package budget

import (
	"errors"

	"golang.org/x/sys/unix"
)

// claim binds an abstract socket that never listens. That leaves nothing on
// disk, and like a source address it belongs to the network namespace. Where
// sockets are forbidden every claim succeeds, and each process paces itself.
func claim(name string) (free func(), ok bool) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return func() {}, true
	}
	free = func() { _ = unix.Close(fd) }
	if errors.Is(unix.Bind(fd, &unix.SockaddrUnix{Name: "@" + name}), unix.EADDRINUSE) {
		free()
		return nil, false
	}
	return free, true
}
