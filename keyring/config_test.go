package keyring_test

import (
	"fmt"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sshure/sshure/keyring"
	"github.com/sshure/sshure/sshuretest"
)

// A laptop is a home whose config includes that of its keyring, which lives at
// a path that needs every kind of quoting.
type laptop struct {
	*testing.T
	*sshuretest.Home
	ring *keyring.Keyring
}

func newLaptop(t *testing.T) laptop {
	t.Parallel()
	home := sshuretest.NewHome(t)
	dir := filepath.Join(home.Dir, `my 100% [keys] "é" $x`)
	home.Prepend("Include " + home.Dir + "/my*/ssh_config")
	return laptop{t, home, open(t, dir)}
}

// adopt stores managed as the current key of user at host, known as name.
func (l laptop) adopt(name keyring.Name, user string, port int, managed *sshuretest.Key, edits ...func(*keyring.Record)) {
	l.Helper()
	key, err := keyring.NewKey(managed.Private, keyring.Current)
	if err != nil {
		l.Fatal(err)
	}
	update(l.T, l.ring, keyring.Ref{Name: name.Typed, User: user, HostName: "127.0.0.1", Port: port}, func(r *keyring.Record) {
		r.AddName(name)
		r.AddKey(key)
		for _, edit := range edits {
			edit(r)
		}
	})
}

func (l laptop) getsIn(as string, args ...string) {
	l.Helper()
	if result := l.SSH(append(args, "id -un")...); result.Stdout != as+"\n" {
		l.Errorf("ssh %q: want a login as %s, got %v", args, as, result)
	}
}

// agent gives the laptop an agent with some useless keys, then keys.
func (l laptop) agent(useless int, keys ...*sshuretest.Key) *sshuretest.Agent {
	agent := sshuretest.NewAgent(l.T)
	for range useless {
		agent.AddKey(newKey(l.T))
	}
	for _, key := range keys {
		agent.AddKey(key)
	}
	l.Home.Setenv("SSH_AUTH_SOCK", agent.Socket)
	return agent
}

func newKey(t *testing.T) *sshuretest.Key { return sshuretest.NewKey(t, sshuretest.Ed25519) }

func accounts(keys map[string]*sshuretest.Key) (config sshuretest.Config) {
	for name, key := range keys {
		config.Accounts = append(config.Accounts, sshuretest.Account{Name: name, Keys: []*sshuretest.Key{key}})
	}
	return config
}

func localUser(t *testing.T) string {
	account, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	return account.Username
}

func TestSSHGetsPastAFullAgentAndLeavesOtherUsersAlone(t *testing.T) {
	l := newLaptop(t)
	managed, bobs := newKey(t), newKey(t)
	host := sshuretest.NewSSHD(t, accounts(map[string]*sshuretest.Key{"alice": managed, "bob": bobs}))
	l.Add("web", host, "User alice", "IdentityFile none")
	l.adopt(keyring.Name{Typed: "web", User: "alice", Port: host.Port, OwnKeys: true}, "alice", host.Port, managed)
	l.agent(6, bobs).AddKey(newKey(t))
	l.getsIn("alice", "web")
	l.getsIn("alice", "-p", strconv.Itoa(host.Port), "alice@web")
	l.agent(1, bobs)
	l.getsIn("bob", "bob@web")
}

func TestBlockForTheLocalUserKeepsTheConfiguredOnesAgent(t *testing.T) {
	l, local := newLaptop(t), localUser(t)
	managed, bobs := newKey(t), newKey(t)
	host := sshuretest.NewSSHD(t, accounts(map[string]*sshuretest.Key{local: managed, "bob": bobs}))
	l.Add("web", host, "User bob", "IdentityFile none")
	l.adopt(keyring.Name{Typed: local + "@web", User: "bob", Port: host.Port, OwnKeys: true}, local, host.Port, managed)
	l.agent(0, bobs)
	l.getsIn("bob", "web")
	if result := l.SSH("web", "echo", "--user", local, "-l", local); result.Code != 0 {
		t.Errorf("a command that names the local user: %v", result)
	}
	l.agent(6, bobs)
	l.getsIn(local, local+"@web")
	l.getsIn(local, "-l", local, "--", "web")
}

func TestBlockForTheConfiguredUserKeepsTheLocalOnesAgent(t *testing.T) {
	l, local := newLaptop(t), localUser(t)
	managed, own := newKey(t), newKey(t)
	host := sshuretest.NewSSHD(t, accounts(map[string]*sshuretest.Key{local: own, "bob": managed}))
	l.Add("web", host, "User bob", "IdentityFile none")
	l.adopt(keyring.Name{Typed: "web", User: "bob", Port: host.Port, OwnKeys: true}, "bob", host.Port, managed)
	env := l.Env
	for _, shell := range []string{"/bin/sh", "/bin/bash"} {
		l.Env = append(slices.Clone(env), "SHELL="+shell)
		l.agent(0, own)
		for _, args := range [][]string{{local + "@web"}, {"-l", local, "web"}, {"-l" + local, "web"}, {"-o", `User="` + local + `"`, "web"}, {"ssh://" + local + "@web"}} {
			l.getsIn(local, args...)
		}
		l.agent(6)
		l.getsIn("bob", "web")
		l.getsIn("bob", "bob@web")
	}
}

func TestBootstrapInAnAgentWorksUntilTheKeyIsInstalled(t *testing.T) {
	l := newLaptop(t)
	host := sshuretest.NewSSHD(t, sshuretest.Config{})
	l.Add("web", host, "IdentityFile none")
	l.agent(6, host.Key)
	l.adopt(keyring.Name{Typed: "web", User: "alice", Port: host.Port, OwnKeys: true}, "alice", host.Port, newKey(t), func(r *keyring.Record) {
		r.Bootstrap = &keyring.Bootstrap{Kind: "agent", Public: keyring.PublicKeyOf(host.Key.PublicKey()), State: keyring.Current}
	})
	l.getsIn("alice", "web")
}

func TestRenewedCertificateInAnAgentStillWorks(t *testing.T) {
	l, ca := newLaptop(t), sshuretest.NewCA(t)
	host := sshuretest.NewSSHD(t, sshuretest.Config{UserCA: ca})
	l.Add("web", host, "IdentityFile none")
	l.adopt(keyring.Name{Typed: "web", User: "alice", Port: host.Port, OwnKeys: true}, "alice", host.Port, newKey(t), func(r *keyring.Record) {
		r.Bootstrap = &keyring.Bootstrap{Kind: "agent", Public: keyring.PublicKeyOf(ca.IssueUser(t, newKey(t), "alice").Certificate), State: keyring.Current}
	})
	l.agent(0).AddCertificate(ca.IssueUser(t, newKey(t), "alice"))
	l.getsIn("alice", "web")
}

func TestPortsOfOneAddressAreDifferentHosts(t *testing.T) {
	l := newLaptop(t)
	adopted, other := sshuretest.NewSSHD(t, sshuretest.Config{}), sshuretest.NewSSHD(t, sshuretest.Config{})
	l.Trust(adopted.KnownHost())
	l.Trust(other.KnownHost())
	l.Append("Host 127.0.0.1", "IdentityFile none")
	for i := range 8 {
		port, key := i+1, newKey(t)
		if i == 7 {
			port, key = adopted.Port, adopted.Key
		}
		l.adopt(keyring.Name{Typed: fmt.Sprint("alice@127.0.0.1:", port), User: localUser(t), Port: 22, OwnKeys: true}, "alice", port, key)
	}
	l.agent(0, other.Key)
	l.getsIn("alice", "ssh://alice@"+adopted.Addr())
	l.getsIn("alice", "ssh://alice@"+other.Addr())
	if config := l.SSH("-G", "ssh://alice@"+adopted.Addr()).Stdout; strings.Count(config, "/key-") != 1 {
		t.Errorf("ssh offers other hosts' keys:\n%s", config)
	}
}

func TestDefaultKeysStayOn(t *testing.T) {
	l := newLaptop(t)
	without := l.SSH("-G", "-F", "none", "alice@web").Stdout
	l.adopt(keyring.Name{Typed: "alice@web", User: localUser(t), Port: 22}, "alice", 22, newKey(t))
	with := l.SSH("-G", "-F", l.ring.ConfigFile(), "alice@web").Stdout
	for line := range strings.Lines(without) {
		// No ssh of today takes DSA or XMSS keys unless it is told to.
		if strings.HasPrefix(line, "identityfile") && !strings.Contains(line, "_dsa") && !strings.Contains(line, "xmss") && !strings.Contains(with, line) {
			t.Errorf("lost %s", line)
		}
	}
	if !strings.Contains(with, "/key-") {
		t.Errorf("no managed key in:\n%s", with)
	}
}

func TestRoutesAreWrittenOnlyWhereTheConfigHasNone(t *testing.T) {
	l := newLaptop(t)
	host := sshuretest.NewSSHD(t, sshuretest.Config{})
	l.Trust(host.KnownHost())
	l.Append("Host edited moved", "HostName 127.0.0.1", "Port 2", "User alice", "Host edited moved listed", "IdentityFile none")

	l.adopt(keyring.Name{Typed: "edited", User: "alice", Port: 1, OwnKeys: true}, "alice", 1, newKey(t))
	if config := l.SSH("-G", "edited").Stdout; !strings.Contains(config, "\nport 2\n") || !strings.Contains(config, "/key-") {
		t.Errorf("an edit of the port was overridden, or hid the key:\n%s", config)
	}
	l.adopt(keyring.Name{Typed: "moved", User: "alice", Port: 2, OwnKeys: true}, "alice", 2, host.Key, func(r *keyring.Record) {
		r.Routes = []keyring.Route{{Port: host.Port}}
	})
	l.getsIn("alice", "moved")
	l.adopt(keyring.Name{Typed: "listed", User: localUser(t), Port: 22, OwnKeys: true, Supplied: true}, "alice", host.Port, host.Key)
	l.getsIn("alice", "listed")
}
