// Testreport turns the output of go test -json into a short report: the output
// of what failed, the slowest packages and tests, and a count. Where
// $SSHURE_TEST_ALL is set, a skipped test is a failed one.
package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
)

func main() {
	if err := report(os.Stdout, os.Stdin, os.Getenv("SSHURE_TEST_ALL") != ""); err != nil {
		os.Exit(1)
	}
}

// An event is one line of go test -json.
type event struct {
	Action, Package, Test, Output string
	Elapsed                       float64
}

func (e event) name() string {
	return strings.TrimSpace(strings.TrimPrefix(e.Package, "github.com/sshure/") + " " + e.Test)
}

type tally struct {
	passed, failed, skipped int
	output                  map[string]map[string]string // by package, for each test that is still running
	explained               map[string]bool              // packages with a failed test
	packages, tests         []event
}

func report(w io.Writer, events io.Reader, skipFails bool) error {
	t := tally{output: map[string]map[string]string{}, explained: map[string]bool{}}
	for decoder := json.NewDecoder(events); decoder.More(); {
		var e event
		if err := decoder.Decode(&e); err != nil {
			fmt.Fprintln(w, "reading go test's output:", err)
			return err
		}
		if skipFails && e.Action == "skip" && e.Test != "" {
			fmt.Fprintln(w, e.name(), "was skipped, but all must run:")
			e.Action = "fail"
		}
		t.add(w, e)
	}
	printSlowest(w, "packages", t.packages)
	printSlowest(w, "tests", t.tests)
	fmt.Fprintf(w, "\n%d passed, %d failed", t.passed, t.failed)
	if t.skipped > 0 {
		fmt.Fprintf(w, ", %d skipped", t.skipped)
	}
	fmt.Fprintln(w)
	if t.failed > 0 || t.passed == 0 {
		return errors.New("the tests did not pass")
	}
	return nil
}

func (t *tally) add(w io.Writer, e event) {
	switch e.Action {
	case "build-output":
		fmt.Fprint(w, e.Output)
	case "output":
		if t.output[e.Package] == nil {
			t.output[e.Package] = map[string]string{}
		}
		t.output[e.Package][e.Test] += e.Output
	case "pass", "fail", "skip":
		if e.Test == "" {
			t.endPackage(w, e)
		} else {
			t.endTest(w, e)
		}
	}
}

func (t *tally) endTest(w io.Writer, e event) {
	switch e.Action {
	case "pass":
		t.passed++
	case "skip":
		t.skipped++
	case "fail":
		t.failed++
		t.explained[e.Package] = true
		fmt.Fprint(w, t.output[e.Package][e.Test])
	}
	delete(t.output[e.Package], e.Test)
	t.tests = append(t.tests, e)
}

func (t *tally) endPackage(w io.Writer, e event) {
	switch e.Action {
	case "pass":
		fmt.Fprintf(w, "ok    %s  %.1fs\n", e.name(), e.Elapsed)
	case "fail":
		// A crash or a time-out leaves its trace with tests that never ended.
		for _, test := range slices.Sorted(maps.Keys(t.output[e.Package])) {
			fmt.Fprint(w, t.output[e.Package][test])
		}
		if !t.explained[e.Package] {
			t.failed++
		}
	}
	t.packages = append(t.packages, e)
}

func printSlowest(w io.Writer, what string, events []event) {
	slices.SortFunc(events, func(a, b event) int { return cmp.Compare(b.Elapsed, a.Elapsed) })
	fmt.Fprintf(w, "\nslowest %s:\n", what)
	for _, e := range events[:min(5, len(events))] {
		fmt.Fprintf(w, "%7.1fs  %s\n", e.Elapsed, e.name())
	}
}
