package sshuretest_test

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sshure/sshure/sshuretest"
)

// child is set for a test that has run itself again in another process.
const child = "SSHURETEST_CHILD"

// listens can hold for a moment after a listener of this process has closed: a
// parallel test's child has a copy of it between fork and exec.
func listens(network, addr string) bool {
	conn, err := net.Dial(network, addr)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

func TestNothingOutlivesAKilledTestBinary(t *testing.T) {
	t.Parallel()
	if os.Getenv(child) != "" {
		fmt.Println(sshuretest.NewSSHD(t, sshuretest.Config{}).Addr(), sshuretest.NewAgent(t).Socket)
		_, _ = os.Stdin.Read(make([]byte, 1))
		return
	}
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), child+"=1", "TMPDIR="+sshuretest.TempDir(t))
	_, _ = cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	kill := sshuretest.Background(t, cmd)
	var addr, socket string
	if _, err := fmt.Fscanln(bufio.NewReader(stdout), &addr, &socket); err != nil {
		t.Fatal(err)
	}
	if !listens("tcp", addr) || !listens("unix", socket) {
		t.Fatalf("%s or %s is not there", addr, socket)
	}
	kill()
	sshuretest.Eventually(t, "sshd and the agent to end", func() bool { return !listens("tcp", addr) && !listens("unix", socket) })
}

// The test runs again as alice inside a host, where sshd is the machine's own.
func TestSystemNeedsNoRoot(t *testing.T) {
	t.Parallel()
	if os.Getenv(child) != "" {
		home := sshuretest.NewHome(t)
		home.Add("me", sshuretest.NewSSHD(t, sshuretest.Config{Daemon: sshuretest.System}))
		fmt.Print(home.SSH("me", "echo I am $(id -un)"))
		return
	}
	machine, home := sshuretest.NewSSHD(t, sshuretest.Config{}), sshuretest.NewHome(t)
	home.Add("machine", machine)
	binary, err := os.ReadFile(os.Args[0])
	if err != nil {
		t.Fatal(err)
	}
	machine.WriteFile("/opt/test", string(binary), 0o755)
	got := home.SSH("machine", child+"=1 /opt/test -test.run=^"+t.Name())
	if got.Code != 0 || !strings.Contains(got.Stdout, "I am alice\n") {
		t.Error(got)
	}
}
