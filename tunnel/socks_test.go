package tunnel

import (
	"bytes"
	"io"
	"strings"
	"testing"
)

type scripted struct {
	*bytes.Reader
	io.Writer
}

var socksRequests = map[string]string{
	"\x04\x01\x00\x50\xc0\x00\x02\x01me\x00":                                "192.0.2.1:80",
	"\x04\x01\x00\x50\x00\x00\x00\x01\x00web\x00":                           "web:80",
	"\x05\x02\x02\x00\x05\x01\x00\x01\xc0\x00\x02\x01\x01\xbb":              "192.0.2.1:443",
	"\x05\x01\x00\x05\x01\x00\x03\x03web\x00\x50":                           "web:80",
	"\x05\x01\x00\x05\x01\x00\x04" + string(make([]byte, 15)) + "\x01\x00P": "[::1]:80",

	"\x04\x02\x00\x50\xc0\x00\x02\x01\x00":                         "", // BIND
	"\x05\x01\x02":                                                 "", // passwords only
	"\x05\x01\x00\x05\x03\x00\x01\xc0\x00\x02\x01\x01\xbb":         "", // UDP
	"\x04\x01\x00\x50\xc0\x00\x02\x01" + strings.Repeat("x", 1000): "",
	"GET / HTTP/1.1\r\n":                                           "",
}

func TestReadSOCKS(t *testing.T) {
	for request, want := range socksRequests {
		client := scripted{bytes.NewReader([]byte(request + "data")), io.Discard}
		got, err := readSOCKS(client)
		if (err != nil) != (want == "") || err == nil && (Address(got.to) != want || client.Len() != len("data")) {
			t.Errorf("%.40q: got %v, %v, with %d bytes left", request, got.to, err, client.Len())
		}
	}
}

func FuzzReadSOCKS(f *testing.F) {
	for request := range socksRequests {
		f.Add([]byte(request))
	}
	f.Fuzz(func(t *testing.T, request []byte) {
		if got, err := readSOCKS(scripted{bytes.NewReader(request), io.Discard}); err == nil && (got.to.Path != "" || len(got.to.Host) > 255) {
			t.Errorf("got %+v", got.to)
		}
	})
}
