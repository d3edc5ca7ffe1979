package transfer

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/sshuretest"
)

// A rig is a host with an account for each way to reach it. The host sees the
// temporary folder too, so both ends of a transfer can be read directly.
type rig struct {
	*sshuretest.SSHD
	home *sshuretest.Home
}

// toolboxes gives some accounts other programs than GNU's.
const toolboxes = `
mkdir /opt/busybox /opt/bare /opt/notar
busybox --install -s /opt/busybox
cp -a /opt/busybox/. /opt/bare && rm /opt/bare/stat
cp -a /opt/busybox/. /opt/notar && rm /opt/notar/tar
`

var ways = []string{"gnu", "busybox", "notar", "sftp"}

func newRig(t *testing.T) rig {
	t.Helper()
	key := sshuretest.NewKey(t, sshuretest.Ed25519)
	config := sshuretest.Config{Setup: toolboxes, Lines: []string{"Match User sftp", "ForceCommand internal-sftp"}}
	for _, name := range append([]string{"root", "bare"}, ways...) {
		config.Accounts = append(config.Accounts, sshuretest.Account{Name: name, Keys: []*sshuretest.Key{key}, Sudo: "ALL=(ALL) NOPASSWD: ALL"})
	}
	for _, name := range []string{"busybox", "bare", "notar"} {
		config.Lines = append(config.Lines, "Match User "+name, "SetEnv PATH=/opt/"+name)
	}
	r := rig{sshuretest.NewSSHD(t, config), sshuretest.NewHome(t)}
	r.home.Add("host", r.SSHD)
	return r
}

func (r rig) login(t *testing.T, name string) *sshure.Conn {
	t.Helper()
	client := &sshure.Client{ConfigFile: r.home.Config, CacheDir: r.home.Cache}
	t.Cleanup(func() { _ = client.Close() })
	conn, err := client.Login(t.Context(), name)
	must(t, err)
	return conn
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sharedDir returns a folder that the host's accounts may write to.
func sharedDir(t *testing.T) string {
	dir := sshuretest.TempDir(t)
	must(t, os.Chmod(dir, 0o777))
	return dir
}

var longAgo = time.Date(2020, 2, 3, 4, 5, 6, 0, time.UTC)

// build makes files below root: "a/" is a folder, and content that starts with
// "-> " makes a link.
func build(t *testing.T, root string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		dir, base := filepath.Split(root + "/" + name)
		must(t, os.MkdirAll(dir, 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			must(t, os.Symlink(target, dir+base))
		} else if base != "" {
			must(t, os.WriteFile(dir+base, []byte(content), 0o644))
			must(t, os.Chtimes(dir+base, longAgo, longAgo.Add(time.Duration(len(content))*time.Second)))
		}
	}
}

// snapshot describes all below root, a line for each entry.
func snapshot(t *testing.T, root string) (lines []string) {
	t.Helper()
	must(t, filepath.Walk(root, func(name string, info fs.FileInfo, err error) error {
		if err != nil || name == root {
			return err
		}
		line := fmt.Sprintf("%q %v", name[len(root):], info.Mode())
		if target, err := os.Readlink(name); err == nil {
			lines = append(lines, line+" "+target)
			return nil
		}
		content, _ := os.ReadFile(name)
		lines = append(lines, fmt.Sprintf("%s %d %x", line, info.ModTime().Unix(), sha256.Sum256(content)))
		return nil
	}))
	return lines
}

func expectCopy(t *testing.T, src, dst string) {
	t.Helper()
	want, got := snapshot(t, src), snapshot(t, dst)
	for len(want) > 0 && len(got) > 0 && want[0] == got[0] {
		want, got = want[1:], got[1:]
	}
	if len(want)+len(got) > 0 {
		t.Fatalf("the copy differs:\n got %s\nwant %s", got[:min(1, len(got))], want[:min(1, len(want))])
	}
}

func randomText(n int) string {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(n)}).Read(data)
	return string(data)
}

type direction func(context.Context, *sshure.Conn, string, string, Options) (Result, error)

// eachWay runs test for both directions and all ways.
func eachWay(t *testing.T, test func(t *testing.T, dir string, copy func(src, dst string, options Options) (Result, error))) {
	t.Parallel()
	host := newRig(t)
	for _, way := range ways {
		for name, move := range map[string]direction{"push": Push, "pull": Pull} {
			t.Run(way+" "+name, func(t *testing.T) {
				t.Parallel()
				conn := host.login(t, way+"@host")
				test(t, sharedDir(t), func(src, dst string, options Options) (Result, error) {
					return move(t.Context(), conn, src, dst, options)
				})
			})
		}
	}
}

func TestTree(t *testing.T) {
	eachWay(t, func(t *testing.T, dir string, copy func(string, string, Options) (Result, error)) {
		src, dst := dir+"/src", dir+"/new parent/-dst"
		long := strings.Repeat("long", 60)
		files := map[string]string{
			"plain": "a", "empty": "", "run": "#!", "large": randomText(1<<20 + 5), "hollow/": "", "a/b/c/deep": "d",
			"fixed/file": "f", "was file": "w", "was folder/file": "x", "gone/deep/file": "g", long + "/" + long: "l",
			"link": "-> plain", "dangling": "-> /no/\n//\nwhere\n", "was link": "-> a", "long link": "-> " + long,
		}
		for _, name := range []string{"-rf", " sp ace ", "new\nline\n", `back\nslash`, `q'u"o`, "$(id)`id`", "*[a]?", "\xff\xfe", "é✓", "..dots", "@at", "a:b", "%s", "!"} {
			files[name], files["odd/"+name+"/"+name] = name, name
		}
		build(t, src, files)
		must(t, os.Link(src+"/plain", src+"/plain twin"))
		must(t, errors.Join(os.Chmod(src+"/run", 0o775), os.Chmod(src+"/fixed/file", 0o444), os.Chmod(src+"/fixed", 0o555), os.Chmod(src+"/hollow", 0o777|fs.ModeSticky)))
		_, err := copy(src, dst, Options{})
		must(t, err)
		expectCopy(t, src, dst)

		result, err := copy(src, dst, Options{Delete: true})
		must(t, err)
		if len(result.Copied)+len(result.Updated)+len(result.Deleted)+len(result.Created) > 0 || result.Unchanged != len(files) {
			t.Errorf("the second time: %+v", result)
		}

		for _, name := range []string{"was file", "was folder", "was link", "gone", "link"} {
			must(t, os.RemoveAll(src+"/"+name))
		}
		build(t, src, map[string]string{"was file/in": "1", "was folder": "2", "was link/b": "3", "link": "-> a", "a/b/c/deep": "longer", "fixed/new": "n"})
		must(t, os.Chmod(src+"/run", 0o755))
		before := snapshot(t, dst)
		if _, err := copy(src, dst, Options{}); err == nil || !strings.Contains(err.Error(), "was folder") {
			t.Errorf("replacing a folder without Delete: %v", err)
		}
		planned, err := copy(src, dst, Options{Delete: true, DryRun: true})
		must(t, err)
		if !slices.Equal(before, snapshot(t, dst)) {
			t.Error("a refusal or a dry run changed something")
		}
		result, err = copy(src, dst, Options{Delete: true})
		must(t, err)
		expectCopy(t, src, dst)
		const want = "{[a/b/c/deep fixed/new link was file/in was folder was link/b] 10 [was file was link] [run] [gone gone/deep gone/deep/file was folder/file]"
		if got := fmt.Sprint(result); !strings.HasPrefix(got, want) || got != fmt.Sprint(planned) {
			t.Errorf("got %s, planned %v", got, planned)
		}
	})
}

func TestFile(t *testing.T) {
	eachWay(t, func(t *testing.T, dir string, copy func(string, string, Options) (Result, error)) {
		build(t, dir, map[string]string{"file": "one", "alias": "-> file"})
		for _, step := range [][3]string{{"file", "out/named", "out/named"}, {"file", "out", "out/file"}, {"alias", "out/sub/", "out/sub/alias"}} {
			_, err := copy(dir+"/"+step[0], dir+"/"+step[1], Options{Delete: true})
			must(t, err)
			if got, err := os.ReadFile(dir + "/" + step[2]); string(got) != "one" {
				t.Errorf("%v: %q, %v", step, got, err)
			}
		}
		if got := snapshot(t, dir+"/out"); len(got) != 4 {
			t.Errorf("the folder holds %q", got)
		}
		// The size stays, and on a quick machine so does the second.
		for _, content := range []string{"two", "six"} {
			must(t, os.WriteFile(dir+"/file", []byte(content), 0o644))
			_, err := copy(dir+"/file", dir+"/out/named", Options{})
			if got, _ := os.ReadFile(dir + "/out/named"); err != nil || string(got) != content {
				t.Errorf("got %q, %v, want %q", got, err, content)
			}
		}
		if _, err := copy(dir+"/missing", dir+"/out", Options{Delete: true}); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("a missing source: %v", err)
		}
		if _, err := copy(dir+"/out", dir+"/file", Options{}); err == nil {
			t.Error("a tree replaced a file")
		}
	})
}

func TestFixedTimesHideNoChange(t *testing.T) {
	eachWay(t, func(t *testing.T, dir string, copy func(string, string, Options) (Result, error)) {
		var result Result
		for _, version := range []string{"1.0", "1.1"} {
			for name, content := range map[string]string{"same": "same", "a/version": version, "odd\nname": version} {
				build(t, dir+"/src", map[string]string{name: content})
				must(t, os.Chtimes(dir+"/src/"+name, time.Unix(1, 0), time.Unix(1, 0)))
			}
			_, err := copy(dir+"/src/a/version", dir+"/single", Options{})
			if got, _ := os.ReadFile(dir + "/single"); err != nil || string(got) != version {
				t.Errorf("got %q, %v, want %q", got, err, version)
			}
			result, err = copy(dir+"/src", dir+"/dst", Options{})
			must(t, err)
			expectCopy(t, dir+"/src", dir+"/dst")
		}
		overSFTP := strings.Contains(t.Name(), "sftp") || strings.Contains(t.Name(), "notar")
		if slices.Contains(result.Copied, "same") != overSFTP {
			t.Errorf("copied %q", result.Copied)
		}
	})
}

func TestHostWithoutStat(t *testing.T) {
	t.Parallel()
	conn, dir := newRig(t).login(t, "bare@host"), sharedDir(t)
	build(t, dir+"/src", map[string]string{"a/file": "1", "link": "-> a"})
	for range 2 {
		_, err := Push(t.Context(), conn, dir+"/src", dir+"/there", Options{Delete: true})
		must(t, err)
	}
	_, err := Pull(t.Context(), conn, dir+"/there", dir+"/back", Options{})
	must(t, err)
	if want, got := snapshot(t, dir+"/src"), snapshot(t, dir+"/back"); !slices.Equal(want[1:], got[1:]) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSudoAndOwners(t *testing.T) {
	t.Parallel()
	host, dir := newRig(t), sharedDir(t)
	ctx, conn := t.Context(), host.login(t, "gnu@host")
	build(t, dir, map[string]string{"src/small": "new", "src/large": "", "src/fresh": "f"})
	must(t, os.Truncate(dir+"/src/large", largeNear))
	host.Run("mkdir -m 750 /srv/app; cd /srv/app; touch small large memory; chown sftp:busybox *")
	if _, err := Push(ctx, conn, dir+"/src", "/srv/other", Options{}); !errors.Is(err, sshure.PathNotWritable) {
		t.Errorf("without sudo: %v", err)
	}
	_, err := Push(ctx, conn, dir+"/src", "/srv/app", Options{Sudo: true})
	must(t, err)
	must(t, WriteFile(ctx, conn, "/srv/app/memory", []byte("m"), 0o640, Options{Sudo: true}))
	const want = ". 750 root:root\nfresh 644 root:root\nlarge 644 sftp:busybox\nmemory 640 sftp:busybox\nsmall 644 sftp:busybox\n"
	if got := host.Run("cd /srv/app; stat -c '%n %a %U:%G' . $(ls -A)"); got != want {
		t.Errorf("got\n%s", got)
	}
	if _, err := Pull(ctx, conn, "/srv/app", dir+"/back", Options{}); !strings.Contains(fmt.Sprint(err), "use --sudo") {
		t.Errorf("without sudo: %v", err)
	}
	host.Run("chmod u+s /srv/app/small")
	_, err = Pull(ctx, conn, "/srv/app", dir+"/back", Options{Sudo: true})
	must(t, err)
	if info, err := os.Stat(dir + "/back/small"); err != nil || info.Mode() != 0o644 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestDeleteSparesTheLogin(t *testing.T) {
	t.Parallel()
	host, empty := newRig(t), sharedDir(t)
	for _, user := range []string{"gnu", "sftp"} {
		for _, dst := range []string{"~", ".ssh", "/home/" + user} {
			_, err := Push(t.Context(), host.login(t, user+"@host"), empty, dst, Options{Delete: true})
			if err == nil || !strings.Contains(err.Error(), "authorized keys") {
				t.Errorf("%s, %s: %v", user, dst, err)
			}
		}
	}
}

func TestHomeDespiteAStartUpFileThatLeavesIt(t *testing.T) {
	t.Parallel()
	account := sshuretest.Account{Name: "bob", Keys: []*sshuretest.Key{sshuretest.NewKey(t, sshuretest.Ed25519)}, Shell: "/bin/bash", Sudo: "ALL=(ALL) NOPASSWD: ALL"}
	host := rig{sshuretest.NewSSHD(t, sshuretest.Config{Accounts: []sshuretest.Account{account}}), sshuretest.NewHome(t)}
	host.home.Add("host", host.SSHD)
	host.Run("install -d -o bob /srv/app; echo 'cd /srv/app' >/home/bob/.bashrc")
	conn := host.login(t, "host")
	for _, sudo := range []bool{false, true} {
		if _, err := Push(t.Context(), conn, sharedDir(t), "~", Options{Delete: true, Sudo: sudo}); err == nil || !strings.Contains(err.Error(), "/home/bob/.ssh") {
			t.Errorf("with sudo %v: %v", sudo, err)
		}
	}
}

func TestPushKeepsKeyFilesStrict(t *testing.T) {
	t.Parallel()
	host, dir := newRig(t), sharedDir(t)
	build(t, dir, map[string]string{"home/gnu/.ssh/authorized_keys": host.Key.Authorized()})
	for name := dir + "/home/gnu/.ssh/authorized_keys"; name != dir; name = filepath.Dir(name) {
		must(t, os.Chmod(name, 0o777))
	}
	for _, step := range [][3]string{
		{"gnu", "/home/gnu", "~"}, {"gnu", "/home/gnu/.ssh/authorized_keys", ".ssh"}, {"root", "/home", "/home"},
	} {
		_, err := Push(t.Context(), host.login(t, step[0]+"@host"), dir+step[1], step[2], Options{})
		must(t, err)
		host.login(t, "gnu@host")
	}
}

func TestDeleteSparesOurOwnKeys(t *testing.T) {
	dir := sharedDir(t)
	host := newRig(t)
	t.Setenv("HOME", dir+"/home")
	t.Setenv("SSHURE_STATE", dir+"/project/state")
	conn := host.login(t, "gnu@host")
	build(t, dir, map[string]string{"empty/": "", "home/.ssh/id": "key", "project/state/key": "key"})
	before := snapshot(t, dir)
	for _, dst := range []string{"/home", "/home/.ssh", "/project"} {
		if _, err := Pull(t.Context(), conn, dir+"/empty", dir+dst, Options{Delete: true}); err == nil || !slices.Equal(before, snapshot(t, dir)) {
			t.Errorf("%s: %v", dst, err)
		}
	}
}

func TestParentOfALink(t *testing.T) {
	eachWay(t, func(t *testing.T, dir string, copy func(string, string, Options) (Result, error)) {
		build(t, dir, map[string]string{"releases/1/": "", "releases/src/file": "new", "current": "-> releases/1", "shared/precious": "kept"})
		must(t, os.Chmod(dir+"/releases", 0o777))
		before := snapshot(t, dir+"/shared")
		_, err := copy(dir+"/current/../src", dir+"/current/../shared", Options{Delete: true})
		must(t, err)
		expectCopy(t, dir+"/releases/src", dir+"/releases/shared")
		if !slices.Equal(before, snapshot(t, dir+"/shared")) {
			t.Error("the folder beside the link changed")
		}
	})
}

func TestUnreadableFolderIsNotReplaced(t *testing.T) {
	t.Parallel()
	host, dir := newRig(t), sharedDir(t)
	build(t, dir, map[string]string{"a": "file"})
	host.Run("cd /home/gnu; mkdir -p dst/a; touch dst/a/precious; chown -R gnu dst; chmod 0 dst/a")
	if _, err := Push(t.Context(), host.login(t, "gnu@host"), dir, "dst", Options{}); err == nil {
		t.Error("it was replaced")
	}
	host.Run("test -e /home/gnu/dst/a/precious")
}

func TestStandardOutputIsNotReplaced(t *testing.T) {
	from, to := newTree("file"), newTree("/dev/stdout")
	from.entries["."], to.entries["."] = entry{size: 1}, entry{}
	if _, err := newPlan(from, to, "file", false); err == nil {
		t.Error("the link in /dev would be replaced")
	}
}

func TestWriteAndReadFile(t *testing.T) {
	t.Parallel()
	host := newRig(t)
	for _, way := range ways {
		ctx, conn := t.Context(), host.login(t, way+"@host")
		const name = "~/new dir/-it's"
		if _, _, err := ReadFile(ctx, conn, name, Options{}); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: a missing file: %v", way, err)
		}
		for mode, content := range map[fs.FileMode]string{0o600: randomText(100_000), 0o755: ""} {
			must(t, WriteFile(ctx, conn, name, []byte(content), mode, Options{}))
			if got, gotMode, err := ReadFile(ctx, conn, name, Options{}); err != nil || string(got) != content || gotMode != mode {
				t.Errorf("%s: %d bytes, %v, %v", way, len(got), gotMode, err)
			}
		}
		if got := host.Run(`ls -A "/home/$1/new dir"`, way); got != "-it's\n" {
			t.Errorf("%s: the folder holds %q", way, got)
		}
		if err := WriteFile(ctx, conn, "/etc/x", nil, 0o600, Options{}); !errors.Is(err, sshure.PathNotWritable) {
			t.Errorf("%s: %v", way, err)
		}
		if err := WriteFile(ctx, conn, "new dir", nil, 0o600, Options{}); err == nil {
			t.Errorf("%s: a file replaced a folder", way)
		}
		if _, _, err := ReadFile(ctx, conn, "new dir", Options{}); err == nil || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: reading a folder: %v", way, err)
		}
	}
}

func TestReplacedFileKeepsItsGroupWithoutRoot(t *testing.T) {
	t.Parallel()
	host, dir := newRig(t), sharedDir(t)
	build(t, dir, map[string]string{"mine": "new", "shared": "new", "foreign": "new"})
	must(t, os.Chmod(dir+"/mine", 0o750|fs.ModeSetgid))
	for _, way := range ways {
		host.Run(`usermod -aG bare "$1"; install -d -o "$1" "/srv/$1"; cd "/srv/$1"; touch mine shared foreign
			chown "$1:bare" mine; chown root:bare shared; chown root:root foreign`, way)
		_, err := Push(t.Context(), host.login(t, way+"@host"), dir, "/srv/"+way, Options{})
		must(t, err)
		if got := host.Run(`cd "/srv/$1"; stat -c '%a %G' mine shared foreign`, way); got != "2750 bare\n644 bare\n644 "+way+"\n" {
			t.Errorf("%s:\n%s", way, got)
		}
	}
}
