package keys

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

// edit overrules what the config says of name.
func (s site) edit(name string, lines ...string) {
	s.home.Prepend("Include "+s.home.State+"/ssh_config", "Host "+name, strings.Join(lines, "\n"), "Host *")
}

// newPort returns another port of host.
func (s site) newPort(host sshuretest.Host) int {
	relay := sshuretest.NewRelay(s, host)
	s.home.Trust(relay.KnownHost())
	return relay.Port
}

func (s site) move(name string) { s.edit(name, fmt.Sprint("Port ", s.newPort(s.host))) }

// hasOneKey checks that a single key gets in to the host, and returns its line.
func (s site) hasOneKey() string {
	s.Helper()
	text := s.host.ReadFile(keyFile)
	if strings.Count(text, "\n") != 1 {
		s.Fatalf("the key file has:\n%s", text)
	}
	return text
}

func TestHostWithANewNameAndAddressIsKnownByItsKey(t *testing.T) {
	s := newSite(t, sshuretest.Config{Lines: []string{"MaxAuthTries 2"}})
	s.ok("adopt", "--retire", "web")
	s.home.Setenv("SSH_AUTH_SOCK", sshuretest.NewAgent(t, newKey(t), newKey(t)).Socket)
	s.home.Add("renamed", s.host)
	s.move("renamed")
	s.says(s.ok("run", "--json", "renamed", "--", "true"), "run sshure adopt")
	s.ok("rotate", "renamed")
	s.hasOneKey()
	s.sshGetsIn("renamed")
	s.sshGetsIn("web")
}

func TestBackupFromBeforeAMoveStillOpens(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	s.ok("adopt", "--retire", "web")
	backup := s.host.ReadFile(keyFile)
	s.ok("rotate", "web")
	for range 2 {
		s.move("web")
		s.ok("adopt", "web")
	}
	s.host.WriteFile(keyFile, backup, 0o600)
	s.says(s.ok("run", "--json", "web", "--", "true"), "archived")
	s.sshGetsIn("web")
	s.home.Add("restored", s.host)
	s.move("restored")
	s.says(s.ok("run", "--json", "restored", "--", "true"), "archived")
}

func TestRotationAfterMovingBackRemovesTheOldKey(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	s.ok("adopt", "--retire", "web")
	s.move("web")
	s.ok("rotate", "web")
	before := s.hasOneKey()
	s.edit("web", fmt.Sprint("Port ", s.host.Port))
	s.ok("rotate", "web")
	if s.hasOneKey() == before {
		t.Error("the key is the same")
	}
	s.sshGetsIn("web")
}

func TestRescueKeyAndConsentOutlastAMove(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	s.home.Setenv("SSHURE_STATE", "")
	s.ok("adopt", "web")
	s.move("web")
	s.fails(1, "--yes", "revoke", "web", "--key", s.host.Key.Fingerprint())
	s.ok("adopt", "web", "--rescue-key", s.host.Key.Path+".pub")
	s.move("web")
	s.says(s.ok("adopt", "--retire", "--yes", "web"), "rescue key too")
}

func TestSwappedNamesAreRotatedTogether(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	other := sshuretest.NewSSHD(t, sshuretest.Config{})
	slow := sshuretest.NewRelay(t, other)
	s.home.Add("db", slow)
	s.ok("adopt", "--retire", "web", "db")
	s.edit("web", fmt.Sprint("Port ", slow.Port))
	s.edit("db", fmt.Sprint("Port ", s.host.Port))
	slow.Delay(50 * time.Millisecond)
	s.ok("rotate", "web", "db")
	s.sshGetsIn("web")
	s.sshGetsIn("db")
}

func TestMachinesBehindOneAddressKeepTheirName(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	s.ok("adopt", "--retire", "web")
	var ports []string
	for range 3 {
		other := sshuretest.NewSSHD(t, sshuretest.Config{})
		s.home.Trust(other.KnownHost())
		ports = append(ports, fmt.Sprint(other.Port))
		s.ok("adopt", "--retire", "-p", fmt.Sprint(other.Port), "-i", other.Key.Path, "web")
	}
	for _, port := range ports {
		s.sshGetsIn("-p", port, "web")
	}
	s.move("web")
	s.ok("run", "web", "--", "true")
}

func TestAnotherConfigLeavesTheNameAlone(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	s.ok("adopt", "--retire", "web")
	for range 2 {
		other := sshuretest.NewHome(t)
		other.Add("web", sshuretest.NewSSHD(t, sshuretest.Config{}))
		testbin.OK(t, other, "adopt", "--state", s.home.State, "web")
	}
	s.sshGetsIn("web")
}

func TestRebuiltMachineHasABootstrapKeyOfItsOwn(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	s.ok("adopt", "--retire", "web")
	provisioning := newKey(t)
	s.host.Run(`cd /etc/ssh; for key in $(sed -n 's/^HostKey //p' sshd_config); do rm "$key"; ssh-keygen -q -t ed25519 -N '' -f "$key"; done`)
	s.host.WriteFile(keyFile, provisioning.Authorized(), 0o600)
	s.host.Restart()
	s.home.WriteFile(".ssh/known_hosts", "")
	s.ok("adopt", "--retire", "--accept-new", "-i", provisioning.Path, "web")
	s.fileIs(keyFile, s.line())
}

func TestNameThatWentToAnotherMachineCostsTheAgentNothing(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	s.ok("adopt", "--retire", "web")
	other := sshuretest.NewSSHD(t, sshuretest.Config{})
	s.home.Setenv("SSH_AUTH_SOCK", sshuretest.NewAgent(t, other.Key).Socket)
	s.edit("web", fmt.Sprint("Port ", s.newPort(other)))
	s.fails(1, "no guard", "guard", "web")
	s.sshGetsIn("web")
	s.ok("state forget", "web")
}

func TestInventoryChangesTheUserAndTheAddress(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	s.home.Append("Host pve1 127.0.0.1", "IdentityFile none")
	other := sshuretest.NewSSHD(t, sshuretest.Config{Accounts: []sshuretest.Account{{Name: "bob", Keys: []*sshuretest.Key{newKey(t)}}}})
	s.home.Trust(other.KnownHost())
	for _, host := range []*sshuretest.SSHD{s.host, other} {
		inventory := s.home.WriteFile("hosts.yml", fmt.Sprintf("hosts:\n  pve1: {address: 127.0.0.1, port: %d, user: %s, identity_file: %s}\n", host.Port, host.User, host.Key.Path))
		s.ok("adopt", "--retire", "--inventory", inventory, "all")
		s.says(s.home.SSH("pve1", "id -un").Stdout, host.User)
	}
}

func TestSavedPortOutlastsAnEdit(t *testing.T) {
	for name, lines := range map[string][]string{"a bastion": {"ProxyJump bastion"}, "an address": {"HostName localhost"}} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, sshuretest.Config{})
			s.home.Add("bastion", sshuretest.NewSSHD(t, sshuretest.Config{}))
			old := sshuretest.NewRelay(t, s.host)
			s.home.Trust(old.KnownHost())
			s.edit("web", fmt.Sprint("Port ", old.Port))
			s.ok("adopt", "--retire", "web")
			s.ok("guard", "web", "--new-port", fmt.Sprint(s.host.Port), "--", "true")
			old.Down()
			s.edit("web", lines...)
			for _, verb := range []string{"keys", "rotate", "rotate"} {
				s.ok(verb, "web")
				s.sshGetsIn("web")
			}
		})
	}
}

func TestFromAnInventoryToTheConfigAndBack(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	s.home.Append("Host db 127.0.0.1", "IdentityFile none")
	db := sshuretest.NewSSHD(t, sshuretest.Config{})
	// Each step gives db a new port, and closes the last.
	relay := sshuretest.NewRelay(t, db)
	move := func() int {
		relay.Down()
		relay = sshuretest.NewRelay(t, db)
		s.home.Trust(relay.KnownHost())
		return relay.Port
	}
	listed := func(jump string) string {
		return s.home.WriteFile("hosts.yml", fmt.Sprintf("hosts:\n  db: {address: 127.0.0.1, port: %d, user: alice, identity_file: %s%s}\n", move(), db.Key.Path, jump))
	}
	works := func(verb string, args ...string) {
		t.Helper()
		s.ok(verb, append(args, "db")...)
		s.ok("run", "db", "--", "true")
		s.sshGetsIn("db")
	}
	works("adopt", "--retire", "--inventory", listed(", jump: web"))
	s.move("web")
	works("rotate")
	works("rotate", "--inventory", listed(""))
	works("revoke", "--key", db.Key.Path, "--inventory", listed(", jump: web"))

	s.edit("db", "HostName 127.0.0.1", "User alice", fmt.Sprint("Port ", move()))
	works("adopt")
	config, err := os.ReadFile(s.home.Config)
	if err != nil {
		t.Fatal(err)
	}
	s.home.WriteFile(".ssh/config", strings.Replace(string(config), "Host db\n", "Host gone\n", 1))
	works("rotate", "--inventory", listed(""))
}

func TestTwoInventoriesWithOneName(t *testing.T) {
	s := newSite(t, sshuretest.Config{})
	s.home.Append("Host db 127.0.0.1", "IdentityFile none")
	inventory := func(name string) (string, *sshuretest.SSHD) {
		host := sshuretest.NewSSHD(t, sshuretest.Config{Setup: "echo " + name + " >/etc/which"})
		s.home.Trust(host.KnownHost())
		return s.home.WriteFile(name+".yml", fmt.Sprintf("hosts:\n  db: {address: 127.0.0.1, port: %d, user: alice, identity_file: %s}\n", host.Port, host.Key.Path)), host
	}
	live, liveHost := inventory("live")
	staging, stagingHost := inventory("staging")
	clone, cloneHost := inventory("clone")
	leadsTo := func(name string) {
		t.Helper()
		s.says(s.ok("run", "db", "--", "cat /etc/which"), name)
		s.says(s.home.SSH("db", "cat /etc/which").Stdout, name)
	}
	revoke := func(inventory string) {
		s.ok("revoke", "--inventory", inventory, "db", "--key", newKey(t).Fingerprint())
	}

	s.ok("adopt", "--retire", "--inventory", live, "db")
	revoke(staging)
	leadsTo("live")
	s.ok("guard", "--inventory", staging, "db", "--", "true")
	leadsTo("live")
	cloneHost.WriteFile(keyFile, liveHost.ReadFile(keyFile), 0o600)
	revoke(clone)
	leadsTo("live")
	stagingHost.Run("chown -R root /home/alice/.ssh; chmod -R go+rX /home/alice/.ssh")
	s.fails(1, "read-only", "adopt", "--inventory", staging, "db")
	leadsTo("live")
	stagingHost.Run("chown -R alice /home/alice/.ssh")
	s.says(s.ok("adopt", "--json", "--retire", "--inventory", staging, "db"), "db now means this host")
	leadsTo("staging")
	revoke(live)
	leadsTo("staging")
	s.says(s.ok("rotate", "--json", "--inventory", live, "db"), "db now means this host")
	leadsTo("live")
}
