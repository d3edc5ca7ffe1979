// Package doctor_test produces every cause on a real sshd, and checks that the
// binary and the library name it alike.
package doctor_test

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/doctor"
	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

// A scenario is one way for the host "web" to fail.
type scenario struct {
	name  string
	cause sshure.Cause
	// unsure marks evidence that does not prove the cause.
	unsure bool
	// says is part of the message or the fix.
	says string

	// user logs in with the lab's key, unless setup says otherwise.
	user     string
	setup    func(*scene)
	password string
	need     string
	via      string
	hop      string
	// ssh is the OpenSSH command that tries the same thing. The default runs echo.
	ssh []string
}

// A scene is a client's side of one scenario.
type scene struct {
	*testing.T
	*lab
	scenario *scenario
	home     *sshuretest.Home
	host     sshuretest.Endpoint
	// lines go into the host's block of ssh_config.
	lines   []string
	unknown bool // the host's key is not on file
}

func (s *scene) set(lines ...string) { s.lines = append(s.lines, lines...) }

func TestCauses(t *testing.T) {
	t.Parallel()
	lab := newLab(t)
	for _, c := range scenarios() {
		t.Run(strings.TrimSpace(string(c.cause)+" "+c.name), func(t *testing.T) {
			t.Parallel()
			s := &scene{T: t, lab: lab, scenario: &c, home: sshuretest.NewHome(t), host: lab.server.Endpoint}
			s.host.User = cmp.Or(c.user, "alice")
			if c.setup != nil {
				c.setup(s)
			}
			if c.via != "" {
				s.home.Prepend("Match user "+c.via, "IdentityFile "+lab.key.Path, "Match all")
			}
			if s.unknown {
				s.home.AddUnknown("web", s.host, s.lines...)
			} else {
				s.home.Add("web", s.host, s.lines...)
			}
			s.check(c)
		})
	}
}

// check fails the scenario in four ways at once. Each has a budget of its own,
// as four machines would.
func (s *scene) check(c scenario) {
	args, options := []string{"web"}, doctor.Options{Via: c.via}
	client := &sshure.Client{ConfigFile: s.home.Config, CacheDir: s.TempDir()}
	defer client.Close()
	if c.need != "" {
		need, err := doctor.ParseNeed(c.need)
		if err != nil {
			s.Fatal(err)
		}
		args, options.Needs = append(args, "--need", c.need), []doctor.Need{need}
	}
	if c.via != "" {
		args = append(args, "--via", c.via)
	}
	if c.ssh == nil {
		c.ssh = []string{"ssh", "web", "echo", "worked"}
	}
	text := testbin.Command(s.T, s.home, "doctor", args...)
	json := testbin.Command(s.T, s.home, "doctor", append(args, "--json")...)
	for _, cmd := range []*exec.Cmd{text, json} {
		cmd.Env = append(slices.Clone(cmd.Env), "XDG_CACHE_HOME="+s.TempDir(), "SSHURE_PASSWORD="+c.password)
	}
	if c.password != "" {
		client.Password = sshure.Password(c.password)
		s.home.Askpass(c.password)
	}
	oracle := s.home.Command(c.ssh[0], append([]string{"-F", s.home.Config, "-oNumberOfPasswordPrompts=1"}, c.ssh[1:]...)...)

	var results [3]sshuretest.Result
	var wg sync.WaitGroup
	for i, cmd := range []*exec.Cmd{oracle, text, json} {
		wg.Go(func() { results[i] = sshuretest.Run(s.T, cmd) })
	}
	_, err := doctor.Check(s.Context(), client, sshure.Host{Name: "web"}, options)
	wg.Wait()

	if r := results[0]; r.Code == 0 && (c.need != "" || strings.Contains(r.Stdout, "worked")) {
		s.Errorf("ssh does not fail: %v", r)
	}
	if !errors.Is(err, c.cause) {
		s.Errorf("the library says: %v", err)
	}
	lines := testbin.Decode[testbin.Line](s.T, results[2])
	if len(lines) != 1 || results[2].Code != 1 {
		s.Fatalf("JSON: %v", results[2])
	}
	line := lines[0]
	if line.Cause != string(c.cause) || line.Certain == c.unsure || line.Fix == "" || !strings.Contains(line.Message+" "+line.Fix, c.says) ||
		c.need == "" && line.Hop != cmp.Or(c.hop, "web") {
		s.Errorf("want certain=%v and %q, got JSON: %s", !c.unsure, c.says, results[2].Stdout)
	}
	if shown := words(results[1].Stdout); results[1].Code != 1 || !strings.Contains(shown, words(line.Message)) || !strings.Contains(shown, "fix: "+words(line.Fix)) {
		s.Errorf("the text lacks the message or the fix of %+v: %v", line, results[1])
	}
	if unsafeAdvice.MatchString(line.Fix) {
		s.Errorf("the fix turns a check off: %s", line.Fix)
	}
	s.Log("\n" + results[1].Stdout)
}

var (
	unsafeAdvice = regexp.MustCompile(`(?i)(StrictHostKeyChecking|StrictModes)[ =](no|off)|/dev/null|chmod 777|PermitRootLogin yes`)
	digits       = regexp.MustCompile(`\d+`)
)

// words leaves out what differs between two runs: line breaks, times and ports.
func words(text string) string {
	return digits.ReplaceAllString(strings.Join(strings.Fields(text), " "), "N")
}

func TestEveryCauseHasAScenario(t *testing.T) {
	for _, cause := range sshure.Causes() {
		if !slices.ContainsFunc(scenarios(), func(c scenario) bool { return c.cause == cause }) {
			t.Errorf("no scenario produces %s", cause)
		}
	}
}

func TestDocsListEveryCause(t *testing.T) {
	page, err := os.ReadFile("../../docs/causes.md")
	if err != nil {
		t.Fatal(err)
	}
	var listed []sshure.Cause
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z_]+)` \\| .+ \\| .+ \\| .+ \\|$").FindAllStringSubmatch(string(page), -1) {
		listed = append(listed, sshure.Cause(row[1]))
	}
	if !slices.Equal(listed, sshure.Causes()) {
		t.Errorf("docs/causes.md has the rows\n%s\nand the code has\n%s", fmt.Sprint(listed), fmt.Sprint(sshure.Causes()))
	}
}
