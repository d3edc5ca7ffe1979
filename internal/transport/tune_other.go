//go:build !linux

package transport

import "net"

// Tune has nothing to do here: only Linux can acknowledge early.
func Tune(conn net.Conn) net.Conn { return conn }
