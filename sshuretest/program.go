package sshuretest

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// patience is how long a loaded machine may take over something instant.
const patience = 60 * time.Second

// Tools returns the folder that sshure's scripts/test unpacks programs into:
// $SSHURE_TEST_TOOLS, or sshure-test in the user's cache folder. Debian's files
// are under debian/ and conda-forge's under conda/NAME/.
func Tools() string {
	if dir := os.Getenv("SSHURE_TEST_TOOLS"); dir != "" {
		return dir
	}
	cache, _ := os.UserCacheDir()
	return filepath.Join(cache, "sshure-test")
}

// Program returns the path of a program in [Tools] or on the machine. A name
// with a slash, such as "conda/openssh-10.5/bin/ssh", is a path below Tools.
//
// A missing program fails the test, or skips it if $SSHURE_TEST_WITHOUT lists
// the name or its first folder.
func Program(t testing.TB, name string) string {
	t.Helper()
	places := []string{filepath.Join(Tools(), name)}
	if filepath.Base(name) == name {
		places = []string{filepath.Join(Tools(), "bin", name), name, "/usr/sbin/" + name, "/sbin/" + name}
	}
	for _, place := range places {
		if path, err := exec.LookPath(place); err == nil {
			return path
		}
	}
	if top, _, _ := strings.Cut(name, "/"); slices.Contains(strings.Fields(os.Getenv("SSHURE_TEST_WITHOUT")), top) {
		t.Skipf("this run does without %s", name)
	}
	t.Fatalf("%s is missing: run scripts/test, or install it", name)
	return ""
}

// A Result is what a finished program left.
type Result struct {
	Stdout, Stderr string
	Code           int // -1 if a signal ended it
}

// String shows all of r, for a failing test's message.
func (r Result) String() string {
	return fmt.Sprintf("exit status %d\n--- stdout\n%s--- stderr\n%s", r.Code, r.Stdout, r.Stderr)
}

// Run runs cmd to its end and collects its output. Only a program that cannot
// start fails the test.
func Run(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.WaitDelay = 5 * time.Second // a child left behind may hold the pipes
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited && !errors.Is(err, exec.ErrWaitDelay) {
		must(t, err)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

// Eventually waits until done reports true, and fails the test after a minute.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; !done(); pause = min(pause*3/2, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(pause)
	}
}

// TempDir is like t.TempDir, but short enough to hold unix sockets.
func TempDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "sshure")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func writeFile(t testing.TB, path, content string, perm os.FileMode) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), perm))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("sshuretest: %v", err)
	}
}
