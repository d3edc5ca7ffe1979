package sshconfig_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/sshure/sshure/sshconfig"
)

// A regular expression over the bytes in hex is the oracle.
func FuzzMatch(f *testing.F) {
	f.Add("web1.example", "w*?.ex*e")
	f.Add("aaab", "*a*ab*")
	f.Add("é", "?")
	f.Fuzz(func(t *testing.T, name, pattern string) {
		if strings.HasPrefix(pattern, "!") || len(pattern) > 100 {
			return
		}
		expression := strings.NewReplacer("2a ", "(?:.. )*", "3f ", ".. ").Replace(spacedHex(pattern))
		want := regexp.MustCompile("^" + expression + "$").MatchString(spacedHex(name))
		if sshconfig.Match(name, pattern) != want || sshconfig.Match(name, "*", "!"+pattern) == want {
			t.Errorf("%q against %q: want %v", name, pattern, want)
		}
	})
}

func spacedHex(text string) string {
	return strings.TrimLeft(fmt.Sprintf("% x ", text), " ")
}
