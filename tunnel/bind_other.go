//go:build !unix

package tunnel

import (
	"io/fs"
	"net"
)

// listenPrivate leaves access to the list that the socket inherits from its folder.
func listenPrivate(path string, _ fs.FileMode) (net.Listener, error) {
	return net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
}
