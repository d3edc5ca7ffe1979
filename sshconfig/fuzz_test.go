package sshconfig_test

import (
	"strings"
	"testing"

	"github.com/sshure/sshure/sshconfig"
)

func FuzzConfig(f *testing.F) {
	for _, entry := range append(newRelease, anyRelease...) {
		parts := strings.Split(entry, "|")
		f.Add("Host w* !db\nMatch final host web\n" + parts[0] + " " + parts[len(parts)-1])
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		plain := strings.ToLower(strings.NewReplacer(`"`, "", `'`, "", "\x00", "").Replace(text))
		if strings.Contains(plain, "exec") || strings.Contains(plain, "include") || strings.Contains(plain, "canonicalizehostname") {
			return // These reach outside the test.
		}
		config, err := sshconfig.Load(write(t, dir, "config", text))
		if err == nil {
			_, err = config.Dump(t.Context(), sshconfig.Query{Host: "web"})
		}
		if err == nil {
			_, err = config.Resolve(t.Context(), sshconfig.Query{Host: "web"})
		}
		if err != nil && originOf(t, err).Line == 0 {
			t.Errorf("no line in %v", err)
		}
	})
}

func FuzzOption(f *testing.F) {
	for _, seed := range []string{"plain", "a b", `a"b\`, "#x", "=x", "a\nProxyCommand x", "it's", "x\f"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		s, err := tryResolve(t, sshconfig.Option(sshconfig.Tag, value), "web")
		if refused := value == "" || strings.ContainsAny(value, "\r\n\x00"); refused != (err != nil) {
			t.Fatalf("%q: %v", value, err)
		}
		if err == nil && s.Get(sshconfig.Tag) != value && !strings.Contains(value, "DIR") {
			t.Errorf("%q came back as %q", value, s.Get(sshconfig.Tag))
		}
	})
}

func FuzzTarget(f *testing.F) {
	for _, seed := range []string{"web", "u@web:22", "ssh://u%40d@[::1]:2", "fe80::1%eth0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		target, err := sshconfig.ParseTarget(text)
		if err != nil {
			return
		}
		if again, err := sshconfig.ParseTarget(target.String()); err != nil || again != target {
			t.Errorf("%q is %#v, but its String is %#v: %v", text, target, again, err)
		}
	})
}
