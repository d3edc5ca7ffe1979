package ssh_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/net/proxy"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

func serve(t *testing.T, handle func(net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() { defer conn.Close(); handle(conn) }()
		}
	}()
	return listener.Addr().String()
}

// serveEcho answers only once the client has finished, so it needs half-closes to pass.
func serveEcho(t *testing.T) string {
	return serve(t, func(conn net.Conn) {
		text, _ := io.ReadAll(conn)
		_, _ = conn.Write(text)
	})
}

func serveBytes(t *testing.T) string {
	return serve(t, func(conn net.Conn) { _, _ = conn.Write(make([]byte, 1<<20)) })
}

func echoes(dial func(network, address string) (net.Conn, error), network, address string) bool {
	conn, err := dial(network, address)
	if err != nil {
		return false
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, "ping")
	_ = conn.(interface{ CloseWrite() error }).CloseWrite()
	reply, _ := io.ReadAll(conn)
	return string(reply) == "ping"
}

func TestForwards(t *testing.T) {
	echo, socket := serveEcho(t), filepath.Join(sshuretest.TempDir(t), "s")
	r := newRig(t, sshuretest.Config{}, "LocalForward "+socket+" "+echo)
	local, remote, socks := loopback(t), loopback(t), loopback(t)
	cmd := testbin.Command(t, r.Home, "ssh", "-N", "-L", local+":"+echo, "-D", socks, "-R", remote+":"+echo, "web")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	viaSOCKS, err := proxy.SOCKS5("tcp", socks, nil, proxy.Direct)
	if err != nil {
		t.Fatal(err)
	}
	sshuretest.Eventually(t, "-L", func() bool { return echoes(net.Dial, "tcp", local) })
	sshuretest.Eventually(t, "-R", func() bool { return echoes(net.Dial, "tcp", remote) })
	sshuretest.Eventually(t, "-D", func() bool { return echoes(viaSOCKS.Dial, "tcp", echo) })
	sshuretest.Eventually(t, "LocalForward", func() bool { return echoes(net.Dial, "unix", socket) })

	// -W leaves the configured forward alone, though its socket is taken.
	r.both(`echo ping | $SSH -W "$1" web 2>&1`, "ping\n", echo)
	r.both(`$SSH -W "$1" web 2>/dev/null; echo $?`, "255\n", loopback(t))
	r.both(`$SSH -o ClearAllForwardings=yes -o "ProxyCommand $SSH -W %h:%p web" web echo nested`, "nested\n")
	r.both(`$SSH web echo on 2>err; test -s err && echo warned`, "on\nwarned\n")
	r.both(`$SSH -o ExitOnForwardFailure=yes web echo on 2>/dev/null; echo $?`, "255\n")
	r.both(`$SSH -R 0:"$1" web true 2>&1 | grep -c "^Allocated port [1-9][0-9]* for remote forward to $1"`, "1\n", echo)

	if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); err != nil {
		t.Errorf("SIGTERM is the normal end of -N: %v", err)
	}
}

func loopback(t *testing.T) string { return fmt.Sprint("127.0.0.1:", sshuretest.FreePort(t)) }

func TestBackground(t *testing.T) {
	r := newRig(t, sshuretest.Config{Accounts: []sshuretest.Account{{Name: "alice", Password: "sesame"}}})
	r.Setenv("SSHURE_PASSWORD", "sesame")
	relay := sshuretest.NewRelay(t, r.host)
	r.Add("far", relay)
	echo, local := serveEcho(t), loopback(t)
	args := []string{"-fN", "-o", "ExitOnForwardFailure=yes", "-L", local + ":" + echo,
		"-o", "PermitLocalCommand=yes", "-o", `LocalCommand=exec tr '\0' '\n' </proc/$PPID/environ >"$HOME/environment"`, "far"}
	// Run waits for the end of stdout and stderr, as $(...) does.
	if result := r.ours(args...); result.Code != 0 || !echoes(net.Dial, "tcp", local) {
		t.Fatalf("the forward must work as soon as ssh returns: %v", result)
	}
	if environment, err := os.ReadFile(filepath.Join(r.Dir, "environment")); err != nil || strings.Contains(string(environment), "sesame") {
		t.Errorf("the password must not be in the environment of the process left behind: %v", err)
	}
	if result := r.ours(args...); result.Code != 255 || !strings.Contains(result.Stderr, "forwarding failed") {
		t.Errorf("with the port taken: %v", result)
	}
	relay.Cut()
	sshuretest.Eventually(t, "the process to end with its link", func() bool {
		conn, err := net.Dial("tcp", local)
		if err == nil {
			conn.Close()
		}
		return err != nil
	})
}
