// Package testbin runs the built sshure binary in a test's home.
package testbin

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"

	"github.com/sshure/sshure/sshuretest"
)

// Path returns the binary: $SSHURE_TEST_BINARY, which scripts/test sets, or
// else one built now.
func Path(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("SSHURE_TEST_BINARY"); path != "" {
		return path
	}
	path, err := build()
	if err != nil {
		t.Fatalf("building sshure: %v\n%s", err, path)
	}
	return path
}

// build returns the binary's path, or the compiler's output with an error. It
// builds into the module's folder, where go build skips the link if nothing has
// changed, and where a test binary has nothing to clean up.
var build = sync.OnceValues(func() (string, error) {
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/sshure/sshure").CombinedOutput()
	if err != nil {
		return string(module), err
	}
	root := strings.TrimSpace(string(module))
	noticeSources(root)
	path := filepath.Join(root, "dist", "test", "sshure")
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", path, "./cmd/sshure")
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return string(output), err
	}
	return path, nil
})

// noticeSources lists the module's folders. go test sees that, and so does not
// reuse a result from before the binary's sources changed.
func noticeSources(root string) {
	_ = filepath.WalkDir(root, func(_ string, entry fs.DirEntry, _ error) error {
		if entry != nil && (entry.Name() == ".git" || entry.Name() == "dist") {
			return fs.SkipDir
		}
		return nil
	})
}

// Command prepares "sshure VERB -F CONFIG ARG..." to run in home. A verb may be
// two words, such as "state export". A later -F among args wins.
func Command(t testing.TB, home *sshuretest.Home, verb string, args ...string) *exec.Cmd {
	t.Helper()
	return home.Command(Path(t), slices.Concat(strings.Fields(verb), []string{"-F", home.Config}, args)...)
}

// Run runs Command to its end.
func Run(t testing.TB, home *sshuretest.Home, verb string, args ...string) sshuretest.Result {
	t.Helper()
	return sshuretest.Run(t, Command(t, home, verb, args...))
}

// OK is like Run, but fails the test unless the exit status is 0.
func OK(t testing.TB, home *sshuretest.Home, verb string, args ...string) sshuretest.Result {
	t.Helper()
	result := Run(t, home, verb, args...)
	if result.Code != 0 {
		t.Fatalf("sshure %s %s: %v", verb, strings.Join(args, " "), result)
	}
	return result
}

// A Line holds the fields that all verbs print for a host under --json.
type Line struct {
	Host, Status, Hop, Cause, Message, Fix, Stdout, Stderr string

	Certain  bool
	ExitCode int `json:"exit_code"`
	Warnings []string
}

// JSON is like Run with --json, and also returns each host's line.
func JSON(t testing.TB, home *sshuretest.Home, verb string, args ...string) (map[string]Line, sshuretest.Result) {
	t.Helper()
	result := Run(t, home, verb, append([]string{"--json"}, args...)...)
	hosts := map[string]Line{}
	for _, line := range Decode[Line](t, result) {
		hosts[line.Host] = line
	}
	return hosts, result
}

// Decode reads every line of the output as a T, for fields that Line lacks.
func Decode[T any](t testing.TB, result sshuretest.Result) []T {
	t.Helper()
	var values []T
	for line := range strings.Lines(result.Stdout) {
		var value T
		if err := json.Unmarshal([]byte(line), &value); err != nil {
			t.Fatalf("a line is not JSON: %v: %v", err, result)
		}
		values = append(values, value)
	}
	return values
}
