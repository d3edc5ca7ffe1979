package sshconfig_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sshure/sshure/sshconfig"
)

func tryResolve(t *testing.T, text, host string, options ...string) (*sshconfig.Settings, error) {
	t.Helper()
	config, err := sshconfig.LoadIn(write(t, t.TempDir(), "config", text), "/home/me", "", nil)
	if err != nil {
		return nil, err
	}
	query := sshconfig.Query{Host: host}
	for _, option := range options {
		query.Overrides = append(query.Overrides, sshconfig.Override{Line: option})
	}
	return config.Resolve(t.Context(), query)
}

func resolve(t *testing.T, text, host string, options ...string) *sshconfig.Settings {
	t.Helper()
	s, err := tryResolve(t, text, host, options...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func originOf(t *testing.T, err error) sshconfig.Origin {
	t.Helper()
	bad, ok := errors.AsType[*sshconfig.Error](err)
	if !ok {
		t.Fatalf("got %v, want an *Error", err)
	}
	return bad.Origin
}

func TestValuesAreReadyToUse(t *testing.T) {
	for _, c := range []struct {
		text string
		k    sshconfig.Keyword
		want string
	}{
		{"IdentityFile ~/%h\nIdentityFile none\nIdentityFile %d/%p", sshconfig.IdentityFile, "/home/me/web /home/me/22"},
		{"IdentityFile none", sshconfig.IdentityFile, ""},
		{"", sshconfig.UserKnownHostsFile, "/home/me/.ssh/known_hosts /home/me/.ssh/known_hosts2"},
		{"GlobalKnownHostsFile ~/%h", sshconfig.GlobalKnownHostsFile, "/home/me/%h"},
		{"HostName ::1\nUser u\nProxyCommand nc %h %p %r %n 100%% ${X}", sshconfig.ProxyCommand, "nc ::1 22 u web 100% ${X}"},
		{"User u\nProxyJump %r@gw.%h:2, \"next\"", sshconfig.ProxyJump, "u@gw.web:2,next"},
		{"ProxyCommand None", sshconfig.ProxyCommand, ""},
		{"KnownHostsCommand /x %H", sshconfig.KnownHostsCommand, "/x %H"},
		{"StrictHostKeyChecking Off", sshconfig.StrictHostKeyChecking, "no"},
		{"IdentityAgent none", sshconfig.IdentityAgent, "none"},
		{"ForwardAgent ~/sock", sshconfig.ForwardAgent, "/home/me/sock"},
		{"ForwardAgent no\nForwardAgent ~/sock", sshconfig.ForwardAgent, "no"},
		{"HostKeyAlgorithms ssh-dss", sshconfig.HostKeyAlgorithms, "ssh-dss"},
		{"\ufeffPort 2\r\n", sshconfig.Port, "2"},
	} {
		if got := resolve(t, c.text, "web").Get(c.k); got != c.want {
			t.Errorf("%q: %s is %q, want %q", c.text, c.k, got, c.want)
		}
	}
	s := resolve(t, "ConnectTimeout 1m\nCiphers aes128-ctr,aes256-ctr\nProxyJump a@b:1,[::1]\nPubkeyAcceptedAlgorithms +ssh-dss", "web")
	got := fmt.Sprintf("%v %q %v %v", s.Duration(sshconfig.ConnectTimeout), s.List(sshconfig.Ciphers), s.Jumps(), s.Bool(sshconfig.BatchMode))
	if want := `1m0s ["aes128-ctr" "aes256-ctr"] [a@b:1 [::1]] false`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if keys := s.List(sshconfig.IdentityFile); keys[0] != "/home/me/.ssh/id_rsa" || keys[len(keys)-1] != "/home/me/.ssh/id_dsa" {
		t.Errorf("default keys with DSA allowed: %q", keys)
	}
	for _, text := range []string{"IdentityFile %z", "CertificateFile ${SSHURE_UNSET}", "ProxyCommand nc %d", "ProxyJump %r@gw\nUser other,u"} {
		if _, err := tryResolve(t, text, "web"); originOf(t, err).Line != 1 {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestDefaultFilesAndOrigins(t *testing.T) {
	home, etc := t.TempDir(), t.TempDir()
	user := write(t, home, ".ssh/config", "Include conf.d/*\nHost web !db w*\n IdentityFile a")
	part := write(t, home, ".ssh/conf.d/x", "\nHost db\n\nHost *\nPort 2")
	write(t, etc, "ssh_config", "Port 3\nInclude ssh_config.d/*.conf")
	shared := write(t, etc, "ssh_config.d/y.conf", "IdentityFile b")
	config, err := sshconfig.LoadIn("", home, etc, nil)
	if err != nil {
		t.Fatal(err)
	}
	s, err := config.Resolve(t.Context(), sshconfig.Query{Host: "web", Overrides: []sshconfig.Override{{Line: "User=u"}}})
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(s.Values(sshconfig.IdentityFile), s.Port, s.Origin(sshconfig.Port), s.Origin(sshconfig.User), s.Origin(sshconfig.HostName), config.Aliases())
	if want := fmt.Sprintf("[{a %s:3} {b %s:1}] 2 %s:5 command line default [db web]", user, shared, part); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}

	if _, err := sshconfig.LoadIn("", t.TempDir(), t.TempDir(), nil); err != nil {
		t.Errorf("with no files: %v", err)
	}
	if _, err := sshconfig.Load(filepath.Join(home, "missing")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing -F file: %v", err)
	}
	if err := os.Chmod(user, 0o606); err != nil {
		t.Fatal(err)
	}
	if _, err := sshconfig.LoadIn("", home, etc, nil); originOf(t, err).File != user {
		t.Errorf("a file that others can write: %v", err)
	}
}

func TestAnUnreadableIncludeIsNotAMissingConfig(t *testing.T) {
	home := t.TempDir()
	user := write(t, home, ".ssh/config", "Include knot")
	if err := os.Symlink("knot", filepath.Join(home, ".ssh/knot")); err != nil {
		t.Fatal(err)
	}
	if _, err := sshconfig.LoadIn("", home, t.TempDir(), nil); originOf(t, err).File != user {
		t.Error(err)
	}
}

func TestOmittedFiles(t *testing.T) {
	dir := t.TempDir()
	generated := write(t, dir, "state/ssh_config", "Port 1")
	write(t, dir, "other/ssh_config", "Port 2")
	if err := os.Symlink(generated, filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	config, err := sshconfig.Load(write(t, dir, "config", "Include DIR/link DIR/other/../state/* DIR/other/*"), "", generated)
	if err != nil {
		t.Fatal(err)
	}
	if s, err := config.Resolve(t.Context(), sshconfig.Query{Host: "web"}); err != nil || s.Port != 2 {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestLimits(t *testing.T) {
	dir := t.TempDir()
	for i := range 15 {
		write(t, dir, fmt.Sprint(i), "Include"+strings.Repeat(fmt.Sprintf(" DIR/%d", i+1), 10))
	}
	write(t, dir, "web", "Include DIR/%h")
	var keys strings.Builder
	for i := range 101 {
		fmt.Fprintln(&keys, "IdentityFile", i)
	}
	for text, want := range map[string]string{
		"Include " + dir + "/0":              "limit of 100000 files",
		"Include " + dir + "/%h":             "include itself",
		"User " + strings.Repeat("x", 1<<20): "longer than the limit",
		"# old\rPort 2\r":                    "carriage return",
		"Port 2\x00":                         "NUL",
		keys.String():                        "limit of 100 files",
	} {
		if _, err := tryResolve(t, text, "web"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestNamesNeverBecomeShellSyntax(t *testing.T) {
	for _, name := range []string{"a;b", "$(id)", "`id`", "a'b", "-oProxyCommand=x", "a|b", "a\x1b", "a$b"} {
		for _, c := range []struct{ text, host, option string }{
			{"", name, ""},
			{"", "web", sshconfig.Option(sshconfig.HostName, name)},
			{"ProxyCommand echo %r", "web", sshconfig.Option(sshconfig.User, name)},
			{"ProxyCommand echo %k", "web", sshconfig.Option(sshconfig.HostKeyAlias, name)},
			{sshconfig.Option(sshconfig.HostName, name) + "\nMatch exec \"echo %h\"", "web", ""},
		} {
			if _, err := tryResolve(t, c.text, c.host, c.option); err == nil {
				t.Errorf("%q was let through: %q", name, c)
			}
		}
	}
	for _, user := range []string{`CORP\ann`, "ann lee", "box$", "*", "#1", "~", "a@b", "50%h"} {
		s := resolve(t, `ProxyCommand printf '%%s|' %r "%r" '%r' %r%n`, "web", sshconfig.Option(sshconfig.User, user))
		out, err := sshconfig.ShellCommand(t.Context(), s.Get(sshconfig.ProxyCommand)).Output()
		if want := strings.Repeat(user+"|", 3) + user + "web|"; err != nil || string(out) != want {
			t.Errorf("the shell read %q, want %q: %v", out, want, err)
		}
	}
}

func TestMatchExec(t *testing.T) {
	t.Setenv("SSHURE_PASSWORD", "secret")
	if s := resolve(t, "Match exec \"test -z $SSHURE_PASSWORD\"\nPort 2", "web"); s.Port != 2 {
		t.Error("the command saw the password")
	}
	config, err := sshconfig.Load(write(t, t.TempDir(), "config", `Match exec "exec sleep 600"`))
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := config.Resolve(ctx, sshconfig.Query{Host: "web"}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the context's error", err)
	}
}

func TestMatchExecIsRememberedBriefly(t *testing.T) {
	dir := t.TempDir()
	path := write(t, dir, "config", `Match exec "echo %h >>DIR/runs"`)
	synctest.Test(t, func(t *testing.T) {
		config, err := sshconfig.Load(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, host := range []string{"a", "b", "a", "a"} {
			if _, err := config.Resolve(t.Context(), sshconfig.Query{Host: host}); err != nil {
				t.Fatal(err)
			}
			time.Sleep(4 * time.Second)
		}
	})
	if runs, _ := os.ReadFile(filepath.Join(dir, "runs")); string(runs) != "a\nb\na\n" {
		t.Errorf("the runs were %q", runs)
	}
}

func TestParseTarget(t *testing.T) {
	for text, want := range map[string]sshconfig.Target{
		"web": {Host: "web"}, "a@b@web:22": {User: "a@b", Host: "web", Port: 22},
		"::1": {Host: "::1"}, "u@[::1]:2": {User: "u", Host: "::1", Port: 2}, "[fe80::1%eth0]": {Host: "fe80::1%eth0"},
		"ssh://a%40b;x=y@web.:2/": {User: "a@b", Host: "web", Port: 2}, "ssh://[::1]:2": {Host: "::1", Port: 2},
		"": {}, "@web": {}, "u@": {}, "web:0": {}, "web:x y": {}, "-web": {}, "-u@web": {}, "a b": {}, "ssh://web/path": {}, "ssh://%3B@web": {}, "a:b:c": {}, "[[web]]": {}, "ssh://[web].": {},
	} {
		got, err := sshconfig.ParseTarget(text)
		if got != want || (err != nil) != (want == sshconfig.Target{}) {
			t.Errorf("%q: got %#v, %v", text, got, err)
		}
	}
}

func TestForwardsSurviveAnOverride(t *testing.T) {
	for _, spec := range []string{"1:h:2", ":1:[::1]:2", `/a\:b:/c d`, "h:1:/x", "0:h:2", "1080", "*:1080"} {
		want, err := sshconfig.ParseForward(sshconfig.RemoteForward, spec)
		want.Origin.File = "command line"
		if got := resolve(t, "", "web", want.Option()).Forwards(); err != nil || !slices.Equal(got, []sshconfig.Forward{want}) {
			t.Errorf("%q: got %v, want %v: %v", spec, got, want, err)
		}
	}
}

func TestHostsDoNotShareValues(t *testing.T) {
	config, err := sshconfig.Load(write(t, t.TempDir(), "config", "Include DIR/%h\nIdentityFile /%h\nSendEnv A B\nSendEnv -A\nSetEnv H=%h"))
	if err != nil {
		t.Fatal(err)
	}
	var all sync.WaitGroup
	for i := range 20 {
		all.Go(func() {
			host := fmt.Sprint("web", i)
			s, err := config.Resolve(t.Context(), sshconfig.Query{Host: host})
			if err != nil || s.Get(sshconfig.IdentityFile)+s.Get(sshconfig.SendEnv)+s.Get(sshconfig.SetEnv) != "/"+host+"BH="+host {
				t.Errorf("%s: %v, %v", host, s, err)
			}
		})
	}
	all.Wait()
}

func TestEveryKeywordIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../docs/ssh-config.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, k := range sshconfig.Keywords() {
		if !strings.Contains(string(page), "`"+string(k)+"`") {
			t.Errorf("docs/ssh-config.md does not say how %s is treated", k)
		}
	}
}
