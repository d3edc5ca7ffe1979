//go:build unix

package tunnel

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"syscall"
)

// listenPrivate sets the socket's mode between bind and listen, so that nobody
// else can connect at any moment, whatever the umask.
func listenPrivate(path string, mode fs.FileMode) (net.Listener, error) {
	syscall.ForkLock.RLock()
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fd)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	file := os.NewFile(uintptr(fd), path)
	defer file.Close()
	if err := syscall.Bind(fd, &syscall.SockaddrUnix{Name: path}); err != nil {
		return nil, fmt.Errorf("listen on %s: %w", path, err)
	}
	var socket net.Listener
	if err = os.Chmod(path, mode); err == nil {
		err = syscall.Listen(fd, syscall.SOMAXCONN)
	}
	if err == nil {
		socket, err = net.FileListener(file)
	}
	if err != nil {
		_ = os.Remove(path)
		return nil, fmt.Errorf("listen on %s: %w", path, err)
	}
	socket.(*net.UnixListener).SetUnlinkOnClose(true)
	return socket, nil
}
