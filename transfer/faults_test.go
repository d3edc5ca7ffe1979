package transfer

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/sshuretest"
)

func TestCutLeavesTheOldFiles(t *testing.T) {
	t.Parallel()
	host := newRig(t)
	relay := sshuretest.NewRelay(t, host.SSHD)
	host.home.Add("relay", relay)
	for _, way := range []string{"gnu", "busybox", "sftp"} {
		for name, move := range map[string]direction{"push": Push, "pull": Pull} {
			for _, size := range []int64{1 << 20, largeNear} {
				dir := sharedDir(t)
				build(t, dir, map[string]string{"src/a": "new", "src/file": randomText(1 << 20), "dst/a": "older", "dst/file": "old", "dst/extra": "x"})
				must(t, os.Truncate(dir+"/src/file", size))
				must(t, os.Chmod(dir+"/dst", 0o777))
				before := snapshot(t, dir+"/dst")
				conn := host.login(t, way+"@relay")
				relay.CutAfter(512 << 10)
				_, err := move(t.Context(), conn, dir+"/src", dir+"/dst", Options{Delete: true, Connections: 1})
				// The first to notice may be a command that has not been sent yet.
				if !errors.Is(err, sshure.ErrUnknown) && !strings.Contains(fmt.Sprint(err), "has ended") {
					t.Errorf("%s %s of %d bytes: %v", way, name, size, err)
				}
				sshuretest.Eventually(t, "the stage is gone", func() bool {
					stages, _ := filepath.Glob(dir + "/dst/.sshure-*")
					return len(stages) == 0 || way == "sftp" && name == "push" // nothing runs there to clean up
				})
				after := slices.DeleteFunc(snapshot(t, dir+"/dst"), func(line string) bool { return strings.Contains(line, ".sshure-") })
				if !slices.Equal(before, after) {
					t.Errorf("%s %s of %d bytes left %q", way, name, size, after)
				}
			}
		}
	}
}

func TestFileWithoutASizeIsNotPushedEmpty(t *testing.T) {
	t.Parallel()
	_, err := Push(t.Context(), newRig(t).login(t, "root@host"), "/proc/version", sharedDir(t), Options{})
	if err == nil || !strings.Contains(err.Error(), "no size") {
		t.Errorf("got %v", err)
	}
}

func TestAbandonedStageIsSwept(t *testing.T) {
	t.Parallel()
	conn, dir := newRig(t).login(t, "root@host"), sharedDir(t)
	stale, busy := dir+"/dst/"+newStageName(), dir+"/dst/"+newStageName()
	build(t, "", map[string]string{dir + "/src/a": "a", stale + "/x": "", busy + "/x": ""})
	must(t, os.Chtimes(stale, longAgo, longAgo))
	_, err := Push(t.Context(), conn, dir+"/src", dir+"/dst", Options{Delete: true})
	must(t, err)
	if left, _ := filepath.Glob(dir + "/dst/.sshure-*"); !slices.Equal(left, []string{busy}) {
		t.Errorf("left %q", left)
	}
}

func TestHostsThatShareAFileSystem(t *testing.T) {
	t.Parallel()
	host, dir := newRig(t), sharedDir(t)
	build(t, dir, map[string]string{"src/a/b": "1", "src/c": "2"})
	conns := []*sshure.Conn{host.login(t, "gnu@host"), host.login(t, "gnu@host"), host.login(t, "gnu@host")}
	must(t, inParallel(t.Context(), len(conns), conns, func(ctx context.Context, conn *sshure.Conn) error {
		_, err := Push(ctx, conn, dir+"/src", dir+"/dst", Options{})
		return err
	}))
	expectCopy(t, dir+"/src", dir+"/dst")
}

func TestPullReplacesLinksThatLeadOut(t *testing.T) {
	t.Parallel()
	conn, dir := newRig(t).login(t, "gnu@host"), sharedDir(t)
	build(t, dir, map[string]string{
		"outside/file": "mine", "first/a": "-> " + dir + "/outside", "first/b": "-> ../outside/file",
		"second/a/file": "theirs", "second/b": "theirs",
	})
	before := snapshot(t, dir+"/outside")
	for _, src := range []string{"/first", "/second"} {
		_, err := Pull(t.Context(), conn, dir+src, dir+"/dst", Options{})
		must(t, err)
		expectCopy(t, dir+src, dir+"/dst")
	}
	if !slices.Equal(before, snapshot(t, dir+"/outside")) {
		t.Error("the folder outside changed")
	}
}

func TestTreeDoesNotPassForAFile(t *testing.T) {
	host := newRig(t)
	for _, way := range []string{"gnu", "sftp"} {
		conn, dir := host.login(t, way+"@host"), sharedDir(t)
		build(t, dir, map[string]string{"motd/.bashrc": "theirs", "other/a": "a", "file": "f", "home/.bashrc": "mine", "all/work/Makefile": "mine", "copy/old": "old"})
		t.Setenv("HOME", dir+"/home")
		t.Chdir(dir + "/all/work")
		for _, step := range []struct {
			src, dst string
			options  Options
			allowed  bool
		}{
			{"motd", "home", Options{}, false},
			{"motd", "home/", Options{Force: true}, false},
			{"motd", "home", Options{DryRun: true}, false},
			{"file/", "home", Options{}, false},
			{"file", "home", Options{}, true},
			{"motd", "all/work", Options{}, false},
			{"motd", "all", Options{Delete: true}, false},
			{"other/", "home", Options{}, true},
			{"motd", "home/new", Options{}, true},
			{"other", "copy", Options{}, true},
		} {
			before := snapshot(t, dir)
			_, err := Pull(t.Context(), conn, dir+"/"+step.src, dir+"/"+step.dst, step.options)
			if (err == nil) != step.allowed || err != nil && !slices.Equal(before, snapshot(t, dir)) {
				t.Errorf("%s, %+v: %v", way, step, err)
			}
		}
	}
}

func TestLinkDoesNotPassForAFile(t *testing.T) {
	from := newTree("/f")
	_, err := from.readListing(strings.NewReader("gnu\x00false\x001\x000\x00/root\x00\x00lrwxrwxrwx 1 1 0 0 /f//\n"))
	must(t, err)
	if from.checkSource("/f") == nil {
		t.Error("the destination would become a link, which the next pull would follow")
	}
}

const listingHeader = "gnu\x00false\x001\x000\x00/root\x00/src\x00drwxr-xr-x 0 1.5 0 0 .//\n"

func TestListingsThatLeadOutAreRefused(t *testing.T) {
	const file, link = "-rw-r--r-- 1 1 0 0 ", "lrwxrwxrwx 1 1 0 0 "
	for _, records := range []string{
		file + "./../x//\n", file + "/x//\n", file + "..//\n", file + "././x//\n", file + "./a/x//\n", file + ".//\n",
		link + "./a//\n" + file + "./a/x//\n", link + "./a//\n" + file + "./a//\n", file + "./cut short",
	} {
		if _, err := newTree("src").readListing(strings.NewReader(listingHeader + records)); err == nil {
			t.Errorf("%q passed", records)
		}
	}
}

func FuzzListing(f *testing.F) {
	f.Add("drwxr-sr-t 4096 12.000000001 1 2 ./a b//\nlrwxrwxrwx 1 -5 0 0 ./a b/l//\n> ./a b/l//\n../\n\n\x00")
	f.Add("frw------- - - 0 0 ./x//\n")
	f.Fuzz(func(t *testing.T, records string) {
		tree := newTree("src")
		if _, err := tree.readListing(strings.NewReader(listingHeader + records)); err != nil {
			return
		}
		for name := range tree.entries {
			if !filepath.IsLocal(name) || filepath.Clean(name) != name || !tree.entries[filepath.Dir(name)].mode.IsDir() {
				t.Errorf("%q passed", name)
			}
		}
	})
}

func TestTarsThatStrayAreRefused(t *testing.T) {
	for name, headers := range map[string][]tar.Header{
		"another name":  {{Name: "../x"}},
		"one more":      {{Name: "./a"}, {Name: "/x"}},
		"one less":      {},
		"a link":        {{Name: "./a", Typeflag: tar.TypeSymlink, Linkname: ".."}},
		"a second name": {{Name: "./a", Typeflag: tar.TypeLink, Linkname: "../x"}},
	} {
		var data bytes.Buffer
		archive := tar.NewWriter(&data)
		for _, header := range headers {
			must(t, archive.WriteHeader(&header))
		}
		must(t, archive.Close())
		root, err := os.OpenRoot(t.TempDir())
		must(t, err)
		must(t, root.Mkdir("stage", 0o700))
		if err := new(shell).unpack(&data, &plan{meter: new(Meter)}, []item{{from: "a", staged: "stage/a"}}, localFolder{root}); err == nil {
			t.Errorf("%s passed", name)
		}
		must(t, root.Close())
	}
}
