package sshconfig_test

import (
	"context"
	"errors"
	"net"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/sshure/sshure/sshconfig"
)

// serveDNS answers for the names in zone, each of which has an address and maps to its canonical name.
func serveDNS(t *testing.T, zone map[string]string) *net.Resolver {
	server, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	go func() {
		for packet := make([]byte, 1500); ; {
			var m dnsmessage.Message
			n, client, err := server.ReadFrom(packet)
			if err != nil || m.Unpack(packet[:n]) != nil {
				return
			}
			question := m.Questions[0]
			m.Response, m.Authoritative = true, true
			answer := func(name dnsmessage.Name, body dnsmessage.ResourceBody) {
				m.Answers = append(m.Answers, dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Name: name, Class: question.Class}, Body: body})
			}
			if target, ok := zone[question.Name.String()]; !ok {
				m.RCode = dnsmessage.RCodeNameError
			} else if question.Type == dnsmessage.TypeA {
				if target != question.Name.String() {
					answer(question.Name, &dnsmessage.CNAMEResource{CNAME: dnsmessage.MustNewName(target)})
				}
				answer(dnsmessage.MustNewName(target), &dnsmessage.AResource{A: [4]byte{192, 0, 2, 1}})
			}
			if reply, err := m.Pack(); err == nil {
				_, _ = server.WriteTo(reply, client)
			}
		}
	}()
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("udp", server.LocalAddr().String())
	}}
}

func TestCanonicalNames(t *testing.T) {
	dns := serveDNS(t, map[string]string{"web.b.test.": "web.b.test.", "www.a.test.": "node.c.test.", "x.y.z.a.test.": "x.y.z.a.test."})
	const common = "\nCanonicalizeHostname yes\nCanonicalDomains a.test b.test\nHost *.test\n Port 2"
	for _, c := range []struct {
		text, host, want string
		port             int
	}{
		{"", "WEB", "web.b.test", 2},
		{"", "web.b.test.", "web.b.test", 2},
		{"", "other", "other", 22},
		{"", "x.y.z", "x.y.z", 22},
		{"CanonicalizeMaxDots 2", "x.y.z", "x.y.z.a.test", 2},
		{"AddressFamily inet6", "web", "web", 22},
		{"ProxyJump gw", "web", "web", 22},
		{"ProxyJump gw\nCanonicalizeHostname always", "web", "web.b.test", 2},
		{"", "www", "www.a.test", 2},
		{"CanonicalizePermittedCNAMEs *.a.test:*.c.test", "www", "node.c.test", 2},
		{"CanonicalizePermittedCNAMEs *.a.test:*.c.test", "www.a.test", "node.c.test", 2},
		{"CanonicalizePermittedCNAMEs *.a.test:*.b.test", "www", "www.a.test", 2},
		{"CanonicalizeFallbackLocal no", "other", "", 0},
	} {
		config, err := sshconfig.LoadIn(write(t, t.TempDir(), "config", c.text+common), "", "", dns)
		if err != nil {
			t.Fatal(err)
		}
		s, err := config.Resolve(t.Context(), sshconfig.Query{Host: c.host})
		if c.want == "" && !errors.As(err, new(*net.DNSError)) || c.want != "" && (err != nil || s.HostName != c.want || s.Port != c.port) {
			t.Errorf("%s with %q: got %+v, %v; want %s:%d", c.host, c.text, s, err, c.want, c.port)
		}
	}
}
