package ssh_test

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sshure/sshure/sshuretest"
)

// ownNetwork moves the test, and the programs that it starts from now on, into a
// network that has only loopback.
func ownNetwork(t *testing.T) {
	runtime.LockOSThread()
	outer, err := os.Open("/proc/thread-self/ns/net")
	if err == nil {
		err = unix.Unshare(unix.CLONE_NEWNET)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		defer outer.Close()
		if unix.Setns(int(outer.Fd()), unix.CLONE_NEWNET) == nil {
			runtime.UnlockOSThread()
		}
	})
	sshuretest.Run(t, exec.Command(sshuretest.Program(t, "ip"), "link", "set", "lo", "up"))
}

func TestForwardsListenWhereSSHsDo(t *testing.T) {
	t.Parallel()
	key, user := sshuretest.NewKey(t, sshuretest.Ed25519), sshuretest.NewKey(t, sshuretest.Ed25519)
	host := sshuretest.NewSSHD(t, sshuretest.Config{Accounts: []sshuretest.Account{{Name: "alice", Keys: []*sshuretest.Key{user}}}})
	program := copyBinary(t, sshuretest.TempDir(t))
	host.WriteFile("/root/.ssh/known_hosts", "web "+key.Authorized(), 0o600)
	host.WriteFile("/root/.ssh/config", fmt.Sprintf("ExitOnForwardFailure yes\nUser alice\nIdentityFile %s\nProxyCommand /usr/sbin/sshd -i -f /dev/null -o UsePAM=yes -h %s\n", user.Path, key.Path), 0o600)
	ownNetwork(t)
	// Only a listener on every interface answers at 127.0.0.2.
	const probe = `bash -c 'for a in 127.0.0.1 127.0.0.2 ::1; do if : </dev/tcp/$a/7000; then echo $a; fi; done'`
	compare := func(flags, wantIPv4 string) {
		t.Helper()
		args := append(strings.Fields(flags), "web", probe)
		theirs := sshuretest.Run(t, host.Command("ssh", args...))
		ours := sshuretest.Run(t, host.Command(program, append([]string{"ssh"}, args...)...))
		if ours.Code != 0 || ours.Stdout != theirs.Stdout || strings.TrimSuffix(ours.Stdout, "::1\n") != wantIPv4 {
			t.Errorf("%s:\nours:   %v\ntheirs: %v", flags, ours, theirs)
		}
	}
	const loopback, all = "127.0.0.1\n", "127.0.0.1\n127.0.0.2\n"
	compare("-L 7000:localhost:9", loopback)
	compare("-L 0.0.0.0:7000:localhost:9", all)
	compare("-L *:7000:localhost:9", all)
	compare("-4 -L *:7000:localhost:9", all)

	sshuretest.Run(t, exec.Command(sshuretest.Program(t, "ip"), "-6", "address", "flush", "dev", "lo"))
	compare("-L 7000:localhost:9", loopback)
}
