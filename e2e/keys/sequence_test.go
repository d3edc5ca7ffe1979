package keys

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

// A member is a machine, and what its owner's config says of it now.
type member struct {
	site
	name    string
	ports   []int
	port    int
	bastion bool
	backup  string
	// promised is set while the manual says that plain ssh gets in.
	promised bool
}

// An estate is two machines, a bastion, and an owner who keeps changing things.
type estate struct {
	site    // the bastion
	random  *rand.Rand
	members []*member
	ports   []int
	port    int
}

// TestSequences mixes edits of ssh_config with key changes. After each step sshure
// must reach the right machine, and so must plain ssh where that is promised.
// SSHURE_SEQUENCES raises the number of seeds.
func TestSequences(t *testing.T) {
	t.Parallel()
	seeds, _ := strconv.Atoi(os.Getenv("SSHURE_SEQUENCES"))
	for seed := range uint64(cmp.Or(seeds, 1)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			e := newEstate(t, seed)
			for range 16 {
				e.step(e.members[e.random.IntN(len(e.members))])
				e.check()
			}
		})
	}
}

func newEstate(t *testing.T, seed uint64) *estate {
	t.Helper()
	e := &estate{site: newSite(t, sshuretest.Config{}), random: rand.New(rand.NewPCG(seed, 0))}
	e.ports, e.port = []int{e.host.Port, e.newPort(e.host)}, e.host.Port
	for _, name := range []string{"one", "two"} {
		m := &member{site: site{t, sshuretest.NewSSHD(t, sshuretest.Config{Setup: "echo " + name + " >/etc/which"}), e.home}, name: name, promised: true}
		m.ports = []int{m.newPort(m.host), m.newPort(m.host), m.newPort(m.host)}
		m.port, e.members = m.ports[0], append(e.members, m)
	}
	e.writeConfig()
	e.ok("adopt", "--retire", "one", "two")
	return e
}

func (e *estate) writeConfig() {
	text := "Include " + e.home.State + "/ssh_config\n"
	block := func(name string, port int, host *sshuretest.SSHD) {
		text += fmt.Sprintf("Host %s\n Port %d\n IdentityFile %s\n", name, port, host.Key.Path)
	}
	block("bastion", e.port, e.host)
	for _, m := range e.members {
		if block(m.name, m.port, m.host); m.bastion {
			text += " ProxyJump bastion\n"
		}
	}
	e.home.WriteFile(".ssh/config", text+"Host *\n HostName 127.0.0.1\n User alice\n GlobalKnownHostsFile none\n UserKnownHostsFile "+e.home.KnownHosts+"\n")
}

func (e *estate) step(m *member) {
	steps := []string{"move", "move", "rename", "swap", "bastion", "move the bastion", "adopt", "rotate", "rotate", "guard", "flag", "back up", "restore", "copy the state"}
	step := steps[e.random.IntN(len(steps))]
	e.Log(step, m.name)
	switch step {
	case "move":
		m.port = m.ports[e.random.IntN(len(m.ports))]
	case "rename":
		m.name, m.promised = m.name+"x", false
	case "swap":
		a, b := e.members[0], e.members[1]
		a.name, b.name, a.promised, b.promised = b.name, a.name, false, false
	case "bastion":
		m.bastion = !m.bastion
	case "move the bastion":
		e.port = e.ports[0] + e.ports[1] - e.port
	case "adopt":
		e.ok("adopt", "--retire", m.name)
		m.hasOneKey()
		m.promised = true
	case "rotate", "flag":
		args, before := []string{m.name}, m.hasOneKey()
		if step == "flag" {
			args = append(args, "-p", fmt.Sprint(m.ports[e.random.IntN(len(m.ports))]))
		}
		if e.ok("rotate", args...); m.hasOneKey() == before {
			e.Fatal("the key is the same")
		}
		m.promised = m.promised || step == "rotate"
	case "guard":
		e.ok("guard", m.name, "--", "true")
	case "back up":
		m.backup = m.hasOneKey()
	case "restore":
		if m.backup != "" {
			m.host.WriteFile(keyFile, m.backup, 0o600)
			m.promised = false
		}
	case "copy the state":
		copied := filepath.Join(e.TempDir(), "state")
		e.ok("state export", copied)
		e.home.State = copied
		e.home.Setenv("SSHURE_STATE", copied)
	}
	e.writeConfig()
}

func (e *estate) check() {
	for _, m := range e.members {
		want := m.host.ReadFile("/etc/which")
		if got := testbin.Run(e, e.home, "run", m.name, "--", "cat /etc/which"); got.Code != 0 || !strings.Contains(got.Stdout, want) {
			e.Fatalf("sshure is locked out of %s: %v", m.name, got)
		}
		if !m.promised {
			continue
		}
		if got := e.home.SSH(m.name, "cat /etc/which"); got.Stdout != want {
			e.Fatalf("ssh is locked out of %s: %v", m.name, got)
		}
	}
}
