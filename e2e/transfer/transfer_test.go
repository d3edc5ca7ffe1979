// Package transfer tests push and pull through the binary.
package transfer

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

type line struct {
	Host, Status               string
	Changed                    bool
	Copied, Deleted, Unchanged int
}

func TestPushAndPull(t *testing.T) {
	t.Parallel()
	one, two := sshuretest.NewSSHD(t, sshuretest.Config{}), sshuretest.NewSSHD(t, sshuretest.Config{Daemon: sshuretest.Dropbear})
	home := sshuretest.NewHome(t)
	home.Add("one", one)
	home.Add("two", two)
	site := filepath.Dir(home.WriteFile("site/index.html", "hello"))
	home.WriteFile("site/\x1b[2J", "odd")

	push := func(flags ...string) []line {
		t.Helper()
		lines := testbin.Decode[line](t, testbin.OK(t, home, "push", append(flags, "--json", "one", "two", "--", site, "~/www")...))
		if len(lines) != 2 {
			t.Fatalf("got %+v", lines)
		}
		return lines
	}
	if got := testbin.OK(t, home, "push", "--dry-run", "one", "--", site, "www").Stdout; !strings.Contains(got, `would copy \x1b[2J`) {
		t.Errorf("the dry run said %q", got)
	}
	for _, got := range push() {
		if !got.Changed || got.Copied != 2 {
			t.Errorf("the first push: %+v", got)
		}
	}
	one.Run("echo extra >/home/alice/www/extra")
	for _, got := range push() {
		if got.Changed || got.Unchanged != 2 {
			t.Errorf("the second push: %+v", got)
		}
	}

	back := filepath.Join(home.Dir, "back")
	testbin.OK(t, home, "pull", "one", "two", "--", "www", back)
	testbin.OK(t, home, "pull", "one", "ssh://two", "--", "www/index.html", back+"/file")
	for name, want := range map[string]string{"one/extra": "extra\n", "two/index.html": "hello", "file/one/index.html": "hello", "file/ssh:%2F%2Ftwo/index.html": "hello"} {
		if got, err := os.ReadFile(filepath.Join(back, name)); string(got) != want {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}

	for _, got := range push("--delete", "--force") {
		if (got.Deleted == 1) != (got.Host == "one") || got.Copied != 2 {
			t.Errorf("with --delete and --force: %+v", got)
		}
	}
	one.Run("test ! -e /home/alice/www/extra")
}

func TestFailures(t *testing.T) {
	t.Parallel()
	host := sshuretest.NewSSHD(t, sshuretest.Config{
		Lines: []string{"Match User root", `ForceCommand echo 'Please login as the user "alice"'`},
		Setup: "cp -r /home/alice/.ssh /root; mkdir /small; mount -t tmpfs -o size=64k none /small; echo old >/small/file",
	})
	home := sshuretest.NewHome(t)
	home.Add("host", host)
	file := home.WriteFile("file", strings.Repeat("x", 1<<20))

	for _, args := range [][]string{{"host", file, "x"}, {"host", "--", file}, {"host", "--", file + "-missing", "x"}, {"host", "--", os.DevNull, "x"}} {
		if result := testbin.Run(t, home, "push", args...); result.Code != 2 {
			t.Errorf("%q: %v", args, result)
		}
	}
	for _, test := range []struct{ verb, host, src, dst, cause, says string }{
		{"push", "host", file, "/etc", "path_not_writable", "Permission denied"},
		{"push", "host", file, "/small", "", "/small"},
		{"push", "host", file, "/dev/null", "", "neither a file nor a folder"},
		{"push", "root@host", file, "x", "forced_command", "Please login"},
		{"pull", "host", "missing", home.Dir, "", "does not exist"},
		{"pull", "host", "/etc/shadow", home.Dir, "", "Permission denied"},
	} {
		lines, result := testbin.JSON(t, home, test.verb, test.host, "--", test.src, test.dst)
		if got := lines[test.host]; result.Code != 1 || got.Cause != test.cause || !strings.Contains(got.Message, test.says) {
			t.Errorf("%+v: %v", test, result)
		}
	}
	if got := host.Run("ls -A /small; cat /small/file"); got != "file\nold\n" {
		t.Errorf("the full disk holds %q", got)
	}
	if left, _ := filepath.Glob(home.Dir + "/*sh[ua][rd]*"); len(left) > 0 {
		t.Errorf("a failed pull left %q", left)
	}
}
