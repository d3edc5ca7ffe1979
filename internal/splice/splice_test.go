package splice

import (
	"io"
	"net"
	"testing"
)

// pair returns the ends of a TCP connection.
func pair(t *testing.T) (near, far *net.TCPConn) {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if near, err = net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr)); err == nil {
		far, err = listener.AcceptTCP()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { near.Close(); far.Close() })
	return near, far
}

func TestAnswerFollowsTheEndOfTheQuestion(t *testing.T) {
	client, a := pair(t)
	b, server := pair(t)
	go Join(a, b)
	go func() {
		question, _ := io.ReadAll(server)
		_, _ = server.Write(append(question, '!'))
		server.Close()
	}()
	_, _ = io.WriteString(client, "hello")
	_ = client.CloseWrite()
	if got, err := io.ReadAll(client); string(got) != "hello!" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestClosedPeerDoesNotWaitForASilentServer(t *testing.T) {
	client, a := pair(t)
	b, server := pair(t)
	_, _ = io.WriteString(client, "last words")
	client.Close()
	closed := make(chan struct{})
	close(closed)
	join(a, b, closed)
	if got, err := io.ReadAll(server); string(got) != "last words" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}
