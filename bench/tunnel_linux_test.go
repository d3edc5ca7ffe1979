package bench

import (
	"fmt"
	"io"
	"net"
	"os/exec"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

func BenchmarkTunnel(b *testing.B) {
	onBothLinks(b, sshuretest.Config{}, func(r *rig) {
		size := 512 << 20
		if r.far {
			size = 64 << 20
		}
		for _, direction := range []string{"down", "up"} {
			sent, received := size, 1
			if direction == "down" {
				sent, received = 1, size
			}
			server := r.serve(sent, received)
			through := func(name string, start func(spec string) *exec.Cmd) contender {
				address := fmt.Sprint("127.0.0.1:", sshuretest.FreePort(r.b))
				sshuretest.Background(r.b, start(address+":"+server))
				sshuretest.Eventually(r.b, name+" to listen", func() bool {
					conn, err := net.Dial("tcp", address)
					return err == nil && conn.Close() == nil
				})
				return contender{name, func() {
					conn, err := net.Dial("tcp", address)
					r.must(err)
					defer conn.Close()
					r.must(send(conn, sent))
					r.must(receive(conn, received))
				}}
			}
			r.compare(row{work: fmt.Sprintf("%d MiB %s a tunnel", size>>20, direction), near: 1, far: 1},
				through("sshure", func(spec string) *exec.Cmd { return testbin.Command(r.b, r.home, "tunnel", "h", "-L", spec) }),
				through("ssh -L", func(spec string) *exec.Cmd { return r.home.Command("ssh", "-F", r.tuned, "-N", "-L", spec, "h") }))
		}
	})
}

// serve returns the address of a server that takes in bytes and then sends out.
func (r *rig) serve(in, out int) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.must(err)
	r.b.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			if receive(conn, in) == nil {
				_ = send(conn, out) // The client notices.
			}
			conn.Close()
		}
	}()
	return listener.Addr().String()
}

func send(w io.Writer, n int) (err error) {
	for buf := make([]byte, 256<<10); n > 0 && err == nil; n -= len(buf) {
		_, err = w.Write(buf[:min(n, len(buf))])
	}
	return err
}

func receive(r io.Reader, n int) (err error) {
	for buf := make([]byte, 256<<10); n > 0 && err == nil; n -= len(buf) {
		_, err = io.ReadFull(r, buf[:min(n, len(buf))])
	}
	return err
}
