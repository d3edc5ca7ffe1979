package tunnel

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/sshure/sshure/sshconfig"
)

// Values from RFC 1928 and from the SOCKS 4 and 4a memos.
const (
	socksConnect = 1

	socks4Granted = 0x5a
	socks4Refused = 0x5b

	socks5NoAuth     = 0
	socks5NoMethod   = 0xff
	socks5IPv4       = 1
	socks5Name       = 3
	socks5IPv6       = 4
	socks5Granted    = 0
	socks5Refused    = 5
	socks5BadCommand = 7
)

// A socksRequest is a client's handshake. It reads no byte beyond the request,
// since a client may send its data without waiting for the reply.
type socksRequest struct {
	client  io.ReadWriter
	version byte
	to      sshconfig.Endpoint
	err     error
}

func readSOCKS(client io.ReadWriter) (*socksRequest, error) {
	r := &socksRequest{client: client}
	switch r.version = r.read(1)[0]; r.version {
	case 4:
		r.read4()
	case 5:
		r.read5()
	default:
		r.refuse("the client does not speak SOCKS 4 or 5")
	}
	return r, r.err
}

func (r *socksRequest) read4() {
	head := r.read(7)
	ip := net.IP(head[3:])
	r.to = sshconfig.Endpoint{Host: ip.String(), Port: int(binary.BigEndian.Uint16(head[1:]))}
	r.readText() // The user's name, which proves nothing.
	if bytes.HasPrefix(ip, []byte{0, 0, 0}) && ip[3] != 0 {
		r.to.Host = r.readText()
	}
	if head[0] != socksConnect {
		r.refuse("only CONNECT is served", 0, socks4Refused, 0, 0, 0, 0, 0, 0)
	}
}

func (r *socksRequest) read5() {
	if !bytes.Contains(r.readCounted(), []byte{socks5NoAuth}) {
		r.refuse("the client insists on logging in", 5, socks5NoMethod)
	}
	r.write(5, socks5NoAuth)
	head := r.read(4)
	switch head[3] {
	case socks5IPv4:
		r.to.Host = net.IP(r.read(net.IPv4len)).String()
	case socks5IPv6:
		r.to.Host = net.IP(r.read(net.IPv6len)).String()
	case socks5Name:
		r.to.Host = string(r.readCounted())
	default:
		r.refuse("unknown type of address")
	}
	r.to.Port = int(binary.BigEndian.Uint16(r.read(2)))
	if head[1] != socksConnect {
		r.refuse("only CONNECT is served", socks5Reply(socks5BadCommand)...)
	}
}

// reply tells the client whether its destination was reached.
func (r *socksRequest) reply(reached bool) {
	code4, code5 := byte(socks4Refused), byte(socks5Refused)
	if reached {
		code4, code5 = socks4Granted, socks5Granted
	}
	if r.version == 4 {
		r.write(0, code4, 0, 0, 0, 0, 0, 0)
	} else {
		r.write(socks5Reply(code5)...)
	}
}

func socks5Reply(code byte) []byte { return []byte{5, code, 0, socks5IPv4, 0, 0, 0, 0, 0, 0} }

func (r *socksRequest) refuse(why string, reply ...byte) {
	r.write(reply...)
	if r.err == nil {
		r.err = fmt.Errorf("SOCKS: %s", why)
	}
}

// read returns n bytes, which are zeros after an error.
func (r *socksRequest) read(n int) []byte {
	buf := make([]byte, n)
	if r.err == nil {
		_, r.err = io.ReadFull(r.client, buf)
	}
	return buf
}

func (r *socksRequest) readCounted() []byte { return r.read(int(r.read(1)[0])) }

func (r *socksRequest) readText() string {
	var text []byte
	for c := r.read(1)[0]; c != 0; c = r.read(1)[0] {
		if text = append(text, c); len(text) > 255 {
			r.err = errors.New("SOCKS: a name is longer than 255 bytes")
		}
	}
	return string(text)
}

func (r *socksRequest) write(reply ...byte) {
	if r.err == nil && len(reply) > 0 {
		_, r.err = r.client.Write(reply)
	}
}
