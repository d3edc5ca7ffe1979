package machine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sshure/sshure/sshuretest"
)

// cgroupVariable names the cgroup that holds the machines, in the isolated process.
const cgroupVariable = "SSHURE_MACHINE_CGROUP"

// Main runs a package's tests in network, mount and process namespaces of their
// own, where [Start] can make links and mounts that end with the tests. Call it
// from TestMain, with the function that runs them. It needs root.
func Main(run func() int) {
	if os.Getenv(cgroupVariable) != "" {
		os.Exit(run())
	}
	err := isolate()
	var exit *exec.ExitError
	if err != nil && !errors.As(err, &exit) {
		fmt.Fprintln(os.Stderr, "machine:", err)
	}
	if err != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

func isolate() error {
	parent, err := ownCgroup()
	if err != nil {
		return err
	}
	cgroup, err := os.MkdirTemp(parent, "sshure-test-")
	if err != nil {
		return fmt.Errorf("these tests need root: %w", err)
	}
	// The shell stays as process 1, to collect orphans.
	args := []string{"--net", "--pid", "--mount-proc", "--fork", "--kill-child", "sh", "-c", `ip link set lo up && "$@"; exit`, "sh"}
	// Machines mostly wait, so more of them run at once than there are processors.
	cmd := exec.Command("unshare", slices.Concat(args, []string{os.Args[0], "-test.parallel=12"}, os.Args[1:])...)
	cmd.Env = append(os.Environ(), cgroupVariable+"="+cgroup)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return errors.Join(cmd.Run(), removeCgroup(cgroup))
}

// ownCgroup returns this process's folder in the cgroup2 hierarchy.
func ownCgroup() (string, error) {
	mount, err := exec.Command("findmnt", "--first-only", "--noheadings", "--types=cgroup2", "--output=target").Output()
	if err != nil {
		return "", fmt.Errorf("no cgroup2 hierarchy: %w", err)
	}
	groups, err := os.ReadFile("/proc/self/cgroup")
	_, own, _ := strings.Cut(string(groups), "0::")
	own, _, _ = strings.Cut(own, "\n")
	return filepath.Join(strings.TrimSpace(string(mount)), own), err
}

func removeCgroup(root string) error {
	var groups []string
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			groups = append(groups, path)
		}
		return err
	})
	for _, group := range slices.Backward(groups) {
		err = errors.Join(err, os.Remove(group))
	}
	return err
}

// cached returns a path among what scripts/test installs.
func cached(t testing.TB, name, installer string) string {
	t.Helper()
	path := filepath.Join(sshuretest.Tools(), name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v; run %s %s", err, installer, path)
	}
	return path
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
