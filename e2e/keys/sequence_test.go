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
	name   string
	relays []*sshuretest.Relay // one is up, and stands for the port that sshd has
	port   int
	jump   string
	backup string
	// guarded is set once a guard has saved a route.
	guarded bool
	// promised is set while the manual says that plain ssh gets in.
	promised bool
}

// An estate is a bastion, two more machines, and an owner who keeps changing things.
type estate struct {
	site
	random  *rand.Rand
	members []*member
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
			for range 12 {
				e.step(e.members[e.random.IntN(len(e.members))])
				e.check()
			}
		})
	}
}

func newEstate(t *testing.T, seed uint64) *estate {
	t.Helper()
	t.Parallel()
	e := &estate{site: site{T: t, home: newHome(t)}, random: rand.New(rand.NewPCG(seed, 0))}
	for _, name := range []string{"bastion", "one", "two"} {
		m := &member{site: site{t, sshuretest.NewSSHD(t, sshuretest.Config{Setup: "echo " + name + " >/etc/which"}), e.home}, name: name, promised: true}
		for range 3 {
			relay := sshuretest.NewRelay(t, m.host)
			e.home.Trust(relay.KnownHost())
			m.relays = append(m.relays, relay)
		}
		e.home.Trust(m.host.KnownHost())
		m.port, e.members = m.listenOn(0), append(e.members, m)
	}
	e.writeConfig()
	e.ok("adopt", "--retire", "bastion", "one", "two")
	return e
}

func (m *member) listenOn(i int) int {
	for _, relay := range m.relays {
		relay.Down()
	}
	m.relays[i].Resume()
	return m.relays[i].Port
}

func (e *estate) writeConfig() {
	text := "Include " + e.home.State + "/ssh_config\n"
	for _, m := range e.members {
		text += fmt.Sprintf("Host %s\n Port %d\n IdentityFile %s\n ProxyJump %s\n", m.name, m.port, m.host.Key.Path, cmp.Or(m.jump, "none"))
	}
	e.home.WriteFile(".ssh/config", text+"Host *\n HostName 127.0.0.1\n User alice\n GlobalKnownHostsFile none\n UserKnownHostsFile "+e.home.KnownHosts+"\n")
}

func (e *estate) step(m *member) {
	steps := []string{"move", "move", "new port", "adopt", "rotate", "rotate", "guard", "flag", "back up", "restore", "copy the state"}
	if m != e.members[0] {
		steps = append(steps, "swap", "jump")
	}
	if m != e.members[0] && !m.guarded { // a route goes by name or by address
		steps = append(steps, "rename")
	}
	step, relay := steps[e.random.IntN(len(steps))], e.random.IntN(len(m.relays))
	e.Log(step, m.name, relay)
	switch a, b := e.members[1], e.members[2]; step {
	case "move":
		m.port, m.promised = m.listenOn(relay), m.promised && !m.guarded
	case "new port":
		m.relays[relay].Resume()
		e.ok("guard", m.name, "--within", "20s", "--new-port", fmt.Sprint(m.relays[relay].Port), "--", "true")
		m.listenOn(relay)
		m.guarded = true
	case "rename":
		m.name, m.promised = m.name+"x", false
	case "swap":
		if !a.guarded && !b.guarded {
			a.name, b.name, a.promised, b.promised = b.name, a.name, false, false
		}
	case "jump":
		m.jump = "bastion"[len(m.jump):]
	case "adopt":
		e.ok("adopt", "--retire", m.name)
		m.hasOneKey()
		m.promised = true
	case "rotate", "flag":
		args, before := []string{m.name}, m.hasOneKey()
		if step == "flag" {
			args = append(args, "-p", fmt.Sprint(m.host.Port))
		}
		if e.ok("rotate", args...); m.hasOneKey() == before {
			e.Fatal("the key is the same")
		}
		m.promised = m.promised || step == "rotate"
	case "guard":
		e.ok("guard", m.name, "--within", "20s", "--", "true")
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
		if !m.promised || m.jump != "" && !e.members[0].promised {
			continue
		}
		if got := e.home.SSH(m.name, "cat /etc/which"); got.Stdout != want {
			e.Fatalf("ssh is locked out of %s: %v", m.name, got)
		}
	}
}
