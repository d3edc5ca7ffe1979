package sshure_test

import (
	"context"
	"net"
	"testing"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/sshuretest"
)

type detour struct{ address string }

func (d *detour) DialContext(ctx context.Context, network, _ string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, network, d.address)
}

func TestProxiesToDifferentNetworksAreNotShared(t *testing.T) {
	t.Parallel()
	client, host, _ := oneHost(t, sshuretest.Config{})
	for _, relay := range []*sshuretest.Relay{sshuretest.NewRelay(t, host), sshuretest.NewRelay(t, host)} {
		through := sshure.Host{Name: "h", Proxy: &detour{relay.Addr()}}
		connected(t, client, through)
		connected(t, client, through)
		if n := relay.Connections(); n != 1 {
			t.Errorf("%d connections through a proxy, want one", n)
		}
	}
}

// After a disconnect message no read fails, so the wire alone looks healthy.
func TestConnectionThatTheServerEndedIsNotShared(t *testing.T) {
	t.Parallel()
	client, _, _ := oneHost(t, sshuretest.Config{})
	first := connected(t, client, hostH)
	if _, _, err := first.SSH().SendRequest("no-more-sessions@openssh.com", true, nil); err != nil {
		t.Fatal(err)
	}
	if _, err := first.SSH().NewSession(); err == nil {
		t.Fatal("the server did not hang up")
	}
	<-first.Done()
	echoes(t, connected(t, client, hostH))
}
