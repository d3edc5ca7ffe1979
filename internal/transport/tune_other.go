//go:build !linux

package transport

import "net"

func tune(conn net.Conn) net.Conn { return conn }
