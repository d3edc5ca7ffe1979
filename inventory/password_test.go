package inventory_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func TestPasswordSources(t *testing.T) {
	t.Setenv("SOURCES_PASSWORD", "from env")
	path := files{
		"hosts": `
defaults: {password_file: secrets/shared}
hosts:
  env: {password_env: SOURCES_PASSWORD}
  file:
  command: {password_command: 'echo "child sees [$SOURCES_PASSWORD]"; echo second line'}
`,
		"secrets/shared": "\ufeff from file \r\n",
	}.write(t)
	want := "env password=from env\nfile password= from file \ncommand password=child sees []"
	for _, when := range []string{"first", "second"} {
		if got := describe(t, selected(t, load(t, path))...); got != want {
			t.Errorf("the %s Load gives\n%s\nwant\n%s", when, got, want)
		}
	}
}

func TestSharedCommandRunsOnceAndOnlyWhenNeeded(t *testing.T) {
	path := files{"hosts": "hosts:\n  w[1-20]: {password_command: echo run >> runs; echo pw}"}.write(t)
	runs := filepath.Join(filepath.Dir(path), "runs")
	hosts := selected(t, load(t, path))
	if _, err := os.Stat(runs); err == nil {
		t.Error("the command ran before a password was needed")
	}
	var wg sync.WaitGroup
	for _, h := range hosts {
		wg.Go(func() {
			if got, err := h.Password(t.Context()); got != "pw" {
				t.Errorf("%s: got %q, %v", h.Name, got, err)
			}
		})
	}
	wg.Wait()
	if got, _ := os.ReadFile(runs); string(got) != "run\n" {
		t.Errorf("runs: %q", got)
	}
}

func TestFailingPasswordSources(t *testing.T) {
	for setting, want := range map[string]string{
		"password_env: NEVER_SET":                              "hosts:2: password_env: the variable NEVER_SET is not set",
		"password_file: missing":                               "missing: no such file",
		"password_command: exit 0":                             "the password is empty",
		"password_command: echo half; echo locked >&2; exit 3": "exit status 3: locked",
	} {
		host := selected(t, load(t, files{"hosts": "hosts:\n  a: {" + setting + "}"}.write(t)))[0]
		if got, err := host.Password(t.Context()); got != "" || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %q, %v; want %q", setting, got, err, want)
		}
	}
}

func TestPasswordFileInAFolderIsNoListOfHosts(t *testing.T) {
	dir := filepath.Dir(files{
		"hosts":      "defaults: {password_file: all}\nhosts: {db: {password_file: secrets/db}, web: }",
		"all":        "hunter1\n",
		"secrets/db": "hunter2\n",
		"more":       "cache\n",
	}.write(t))
	if got := describe(t, selected(t, load(t, dir))...); got != "db password=hunter2\nweb password=hunter1\ncache" {
		t.Errorf("the hosts are\n%s", got)
	}
}
