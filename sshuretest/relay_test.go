package sshuretest_test

import (
	"io"
	"net"
	"testing"

	"github.com/sshure/sshure/sshuretest"
)

// greeting connects and returns what comes before the connection ends, up to "SSH-2.0-".
func greeting(relay *sshuretest.Relay) string {
	conn, err := net.Dial("tcp", relay.Addr())
	if err != nil {
		return err.Error()
	}
	defer conn.Close()
	got, _ := io.ReadAll(io.LimitReader(conn, 8))
	return string(got)
}

func TestRelayCutsAtTheExactByte(t *testing.T) {
	t.Parallel()
	host := sshuretest.NewServer(t, sshuretest.Config{})
	for n := range 8 {
		relay := sshuretest.NewRelay(t, host)
		relay.CutAfter(int64(n))
		if cut, next := greeting(relay), greeting(relay); cut != "SSH-2.0-"[:n] || next != "SSH-2.0-" || relay.Connections() != 2 {
			t.Errorf("a cut after %d bytes passed %q, and then %q", n, cut, next)
		}
	}
}

func TestRelayStallsAndGoesDownUntilResumed(t *testing.T) {
	t.Parallel()
	relay := sshuretest.NewRelay(t, sshuretest.NewServer(t, sshuretest.Config{}))
	relay.StallAfter(3)
	got := make(chan string, 1)
	go func() { got <- greeting(relay) }()
	sshuretest.Eventually(t, "the stall", func() bool { return relay.Bytes() == 3 })
	if len(got) != 0 {
		t.Fatal("the greeting passed the stall")
	}
	relay.Resume()
	if whole := <-got; whole != "SSH-2.0-" {
		t.Errorf("after the stall: %q", whole)
	}

	relay.Down()
	down := greeting(relay)
	relay.Resume()
	if up := greeting(relay); down != "" || up != "SSH-2.0-" {
		t.Errorf("while down %q, afterwards %q", down, up)
	}
}
