package transfer

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sshure/sshure/sshuretest"
)

// addFar makes the host known as "far" too, over a long link.
func (r rig) addFar(t *testing.T) *sshuretest.Relay {
	t.Helper()
	relay := sshuretest.NewRelay(t, r.SSHD)
	relay.Delay(longLink / 2)
	r.home.Add("far", relay)
	return relay
}

func TestLongLink(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"gnu", "busybox"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			host, dir := newRig(t), sharedDir(t)
			relay := host.addFar(t)
			var text strings.Builder
			for i := 0; text.Len() < perConnection-largeFar; i++ {
				fmt.Fprintln(&text, "a line that says much the same as the others", i)
			}
			build(t, dir, map[string]string{"src/noise": randomText(largeFar), "src/new/it's text": text.String(), "src/a/small": "small"})
			size := int64(largeFar + text.Len() + len("small"))
			conn := host.login(t, way+"@far")
			var meter Meter
			if _, err := Pull(t.Context(), conn, "/home", dir+"/partly", Options{}); err == nil {
				t.Error("a tree that is partly unreadable was pulled")
			}
			_, err := Push(t.Context(), conn, dir+"/src", dir+"/there", Options{Meter: &meter})
			must(t, err)
			if sent := relay.Bytes(); sent > size/2 {
				t.Errorf("%d bytes took %d on the link", size, sent)
			}
			_, err = Pull(t.Context(), conn, dir+"/there", dir+"/back", Options{Meter: &meter})
			must(t, err)
			expectCopy(t, dir+"/src", dir+"/back")
			if done, total := meter.Bytes(); relay.Connections() != 3 || done != total || total != 2*size {
				t.Errorf("%d connections, %d of %d bytes", relay.Connections(), done, total)
			}
		})
	}
}

func TestLongLinkWithOneSession(t *testing.T) {
	t.Parallel()
	host, dir := rig{sshuretest.NewSSHD(t, sshuretest.Config{Lines: []string{"MaxSessions 1"}}), sshuretest.NewHome(t)}, sharedDir(t)
	host.addFar(t)
	build(t, dir, map[string]string{"src/large": randomText(largeFar + 1), "src/small": "small"})
	conn := host.login(t, "far")
	_, err := Push(t.Context(), conn, dir+"/src", dir+"/there", Options{})
	must(t, err)
	_, err = Pull(t.Context(), conn, dir+"/there", dir+"/back", Options{})
	must(t, err)
	expectCopy(t, dir+"/src", dir+"/back")
}

func TestFileThatChangesDuringAPull(t *testing.T) {
	t.Parallel()
	host := newRig(t)
	host.addFar(t)
	for _, name := range []string{"gnu@host", "sftp@host", "gnu@far", "busybox@far"} {
		conn := host.login(t, name)
		for size, want := range map[int64]bool{1: false, largeFar: false, largeFar + 1: true} {
			dir := sharedDir(t)
			build(t, dir, map[string]string{"file": string(make([]byte, largeFar))})
			far, from, err := survey(t.Context(), conn, Options{}, dir+"/file", nil, toRead)
			must(t, err)
			p, err := newPlan(from, newTree(dir+"/copy"), "file", false)
			must(t, err)
			must(t, p.decide(t.Context(), far, Options{}))
			must(t, os.WriteFile(dir+"/file", make([]byte, size), 0o644))
			err = pullInto(t.Context(), far, p)
			if _, missing := os.Stat(dir + "/copy"); (missing == nil) != want || !want && !strings.Contains(fmt.Sprint(err), "changed") {
				t.Errorf("%s, now of %d bytes: %v", name, size, err)
			}
		}
	}
}
