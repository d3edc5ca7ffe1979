package keys

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

// newCluster starts nodes whose root accounts read one key file through a link,
// as Proxmox's do, and returns that file. Copying a file's mode fails there.
func newCluster(t *testing.T, n int) (s site, names []string, shared string) {
	t.Parallel()
	bootstrap, dir := newKey(t), sshuretest.TempDir(t)
	s.T, s.home, shared = t, newHome(t), filepath.Join(dir, "authorized_keys")
	if err := os.WriteFile(shared, []byte(nodeKeys+bootstrap.Authorized()), 0o600); err != nil {
		t.Fatal(err)
	}
	for i := range n {
		s.host = sshuretest.NewSSHD(t, sshuretest.Config{
			Accounts: []sshuretest.Account{{Name: "root", Keys: []*sshuretest.Key{bootstrap}}},
			Setup:    "mkdir -p /etc/pve/priv; mount --bind " + dir + " /etc/pve/priv; ln -sf /etc/pve/priv/authorized_keys /root/.ssh/",
		})
		s.standIn("cp", `[ "$1" != -p ] && exec $real "$@"; shift; $real "$@"; echo "cp: preserving permissions: Operation not permitted" >&2; exit 1`)
		names = append(names, fmt.Sprint("pve", i+1))
		s.home.Add(names[i], s.host)
	}
	return s, names, shared
}

const nodeKeys = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIMh+XqPeE5SZ77r82xFwADrh645kHl4S8LikfkYFuJ9S root@pve1\n"

func TestNodesThatShareOneKeyFile(t *testing.T) {
	s, nodes, shared := newCluster(t, 4)
	check := func() {
		t.Helper()
		content, _ := os.ReadFile(shared)
		rest, ok := strings.CutPrefix(string(content), nodeKeys)
		if !ok || strings.Count(rest, " sshure\n") != len(nodes) || strings.Count(rest, "\n") != len(nodes) {
			t.Fatalf("the shared file has:\n%s", content)
		}
		for _, node := range nodes {
			s.sshGetsIn(node)
		}
	}
	s.ok("adopt", append(nodes, "--retire", "--parallel", "1")...)
	check()
	s.ok("rotate", nodes...)
	check()
	var controllers sync.WaitGroup
	for _, node := range nodes {
		controllers.Go(func() {
			if result := testbin.Run(t, s.home, "rotate", node); result.Code != 0 {
				t.Error(result)
			}
		})
	}
	controllers.Wait()
	check()
	s.host.Run("test -L /root/.ssh/authorized_keys")
}

func TestSharedBootstrapKeyStaysWhileANodeIsDown(t *testing.T) {
	s, nodes, _ := newCluster(t, 2)
	s.host.Stop()
	s.fails(1, "pve2 may share that file", "adopt", append(nodes, "--retire")...)
	s.host.Start()
	s.ok("adopt", append(nodes, "--retire")...)
	s.ok("run", append(nodes, "--", "true")...)
}

func TestDeadHostHoldsUpNoOtherAndStopsARollingChange(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	dead := s.host.Endpoint
	dead.Port = sshuretest.FreePort(t)
	s.home.Add("dead", dead)
	if hosts, _ := testbin.JSON(t, s.home, "adopt", "--batch", "1", "dead", "web"); hosts["web"].Status != "skipped" {
		t.Errorf("got %+v", hosts)
	}
	if hosts, _ := testbin.JSON(t, s.home, "adopt", "--retire", "dead", "web"); hosts["web"].Status != "ok" || hosts["dead"].Status != "unreachable" {
		t.Errorf("got %+v", hosts)
	}
	s.fileIs(keyFile, s.line())
}

func TestBastionIsChangedLast(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	s.home.Add("inner", sshuretest.NewSSHD(t, sshuretest.Config{}), "ProxyJump web")
	for _, verb := range []string{"adopt --retire", "rotate"} {
		lines := testbin.Decode[testbin.Line](t, testbin.OK(t, s.home, verb, "--json", "--parallel", "1", "web", "inner"))
		if lines[0].Host != "inner" {
			t.Errorf("%s: %+v", verb, lines)
		}
		s.sshGetsIn("inner")
	}
}

func TestControllersAtOnceLoseNoKey(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	s.ok("adopt", "web")
	own := site{t, s.host, newHome(t)}
	own.home.Add("web", s.host)
	own.ok("adopt", "--retire", "web")

	var controllers sync.WaitGroup
	for _, home := range []*sshuretest.Home{s.home, s.home, s.home, own.home} {
		controllers.Go(func() {
			for range 3 {
				// A rotation can also overtake a login that has read the old key.
				if result := testbin.Run(t, home, "rotate", "web"); result.Code != 0 && !strings.Contains(result.Stdout, "busy") && (home == own.home || !strings.Contains(result.Stdout, "key_refused")) {
					t.Error(result)
				}
			}
		})
	}
	controllers.Wait()
	s.ok("adopt", "web")
	own.ok("adopt", "web")
	if got := s.host.ReadFile(keyFile); got != s.line()+own.line() && got != own.line()+s.line() {
		t.Errorf("the key file has:\n%s", got)
	}
}
