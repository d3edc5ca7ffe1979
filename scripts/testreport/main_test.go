package main

import (
	"strings"
	"testing"
)

func TestReport(t *testing.T) {
	const (
		pass  = `{"Action":"pass","Package":"p","Test":"TestA"}`
		skip  = `{"Action":"skip","Package":"p","Test":"TestB"}`
		trace = `{"Action":"output","Package":"p","Test":"TestC","Output":"the reason\n"}`
		fail  = `{"Action":"fail","Package":"p","Test":"TestC"}`
		crash = `{"Action":"fail","Package":"p"}`
	)
	for name, test := range map[string]struct {
		events, closing string
		ci, ok          bool
	}{
		"passing":    {events: pass, closing: "1 passed, 0 failed", ok: true},
		"skip":       {events: pass + skip, closing: "1 passed, 0 failed, 1 skipped", ok: true},
		"skip in CI": {events: pass + skip, closing: "1 passed, 1 failed", ci: true},
		"failure":    {events: pass + trace + fail + crash, closing: "1 passed, 1 failed"},
		"crash":      {events: pass + trace + crash, closing: "1 passed, 1 failed"},
		"no tests":   {closing: "0 passed, 0 failed"},
	} {
		var out strings.Builder
		err := report(&out, strings.NewReader(test.events), test.ci)
		if (err == nil) != test.ok || !strings.HasSuffix(out.String(), "\n"+test.closing+"\n") ||
			strings.Count(out.String(), "the reason") != strings.Count(test.events, "the reason") {
			t.Errorf("%s: %v:\n%s", name, err, &out)
		}
	}
}
