// Package dockerhost runs a real Docker daemon on a test host.
package dockerhost

import (
	"crypto/rand"
	_ "embed"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sshure/sshure/sshuretest"
)

const (
	// socket is where the daemon listens on its host. Root and the group "docker"
	// may use it.
	socket = "/var/run/docker.sock"
	// Image is the one image that the daemon starts with: BusyBox.
	Image = "busybox:test"
)

//go:embed start.sh
var startScript string

// A Daemon sees its host's files. Its network is its own and has only loopback,
// so containers need --network host or none.
type Daemon struct {
	t    testing.TB
	host *sshuretest.SSHD
}

// Start starts a daemon on host, and waits until it has [Image].
func Start(t testing.TB, host *sshuretest.SSHD) *Daemon {
	t.Helper()
	sshuretest.Program(t, "dockerd")
	d := &Daemon{t, host}
	log := host.Path("/run/docker.log")
	cgroup := "sshure-" + rand.Text()
	sshuretest.Background(t, host.Command("unshare", "--net", "--cgroup", "sh", "-c", startScript, "sh", socket, cgroup))
	t.Cleanup(func() {
		// A cgroup is the one thing that outlasts the host's namespaces.
		_ = host.Command("sh", "-c", `export DOCKER_HOST="unix://$1"
			docker ps --all --quiet | xargs -r docker rm --force
			rmdir "/sys/fs/cgroup/$2"`, "sh", socket, cgroup).Run()
		if text, _ := os.ReadFile(log); t.Failed() {
			t.Logf("dockerd's log ends:\n%s", text[max(0, len(text)-3000):])
		}
	})
	sshuretest.Eventually(t, "dockerd to listen", func() bool {
		text, _ := os.ReadFile(log)
		return strings.Contains(string(text), "API listen on")
	})
	host.Run(`mkdir -p /run/image/bin /run/image/tmp && cd /run/image
		cp "$(command -v busybox)" bin/
		for name in $(bin/busybox --list); do [ -e "bin/$name" ] || ln -s busybox "bin/$name"; done
		tar -c . | docker --host "unix://$1" import --change 'ENV PATH=/bin' - "$2"`, socket, Image)
	return d
}

// Docker runs Docker's client on the host, and returns its output.
func (d *Daemon) Docker(args ...string) string {
	d.t.Helper()
	return d.host.Run(`docker "$@"`, append([]string{"--host", "unix://" + socket}, args...)...)
}

// Command prepares a program to run on the host in the daemon's network, where
// containers with --network host can reach it.
func (d *Daemon) Command(name string, args ...string) *exec.Cmd {
	return d.host.Command("sh", append([]string{"-c", `exec nsenter --net --target "$(cat /run/docker.pid)" -- "$@"`, "sh", name}, args...)...)
}
