package docs

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/machine"
	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

// The examples run in a network of their own, so their addresses lead nowhere else.
func TestMain(m *testing.M) { machine.Main(m.Run) }

// A reader has the hosts and files that the examples speak of.
type reader struct {
	*sshuretest.Home
	t *testing.T
}

// newReader starts a machine for each list of names.
func newReader(t *testing.T, names ...string) (reader, []*machine.Machine) {
	t.Helper()
	r := reader{sshuretest.NewHome(t), t}
	r.Prepend("Include " + filepath.Join(r.State, "ssh_config"))
	var machines []*machine.Machine
	for _, name := range names {
		m := machine.Start(t, machine.Systemd)
		known, err := os.ReadFile(m.KnownHosts)
		if err != nil {
			t.Fatal(err)
		}
		r.Trust(string(known))
		r.Append(fmt.Sprintf("Host %s\n  HostName %s\n  User root\n  IdentityFile %s", name, m.Address, m.Key))
		machines = append(machines, m)
	}
	return r, machines
}

// run types a line into a shell, and returns its stdout.
func (r reader) run(line string) string {
	r.t.Helper()
	const prelude = `binary=$1 config=$2; sshure() { "$binary" -F "$config" "$@"; }; `
	result := sshuretest.Run(r.t, r.Command("sh", "-c", prelude+line, "sh", testbin.Path(r.t), r.Config))
	if result.Code != 0 {
		r.t.Fatalf("%s: %v", line, result)
	}
	return result.Stdout
}

func TestReadmeRuns(t *testing.T) {
	t.Parallel()
	r, web := newReader(t, "web1", "web2", "web3")
	leaver := sshuretest.NewKey(t, sshuretest.Ed25519).Authorized()
	r.WriteFile("leaver.pub", leaver)
	web[1].Run(`echo "$1" >>/home/plain/.ssh/authorized_keys`, leaver)

	for line := range strings.Lines(strings.Join(blocks(manual(t)["README.md"], "console"), "")) {
		if strings.HasPrefix(line, "$ sshure ") {
			r.run(line[2:])
		}
	}

	if strings.Contains(web[1].Run("cat /home/plain/.ssh/authorized_keys"), strings.Fields(leaver)[1]) {
		t.Error("the leaver's key is still there")
	}
	if got := r.SSH("web1", "echo $SSH_CONNECTION"); !strings.HasSuffix(got.Stdout, " 2222\n") {
		t.Errorf("plain ssh to the moved port: %v", got)
	}
}

func TestFirstExampleOfEachHelpRuns(t *testing.T) {
	t.Parallel()
	r, machines := newReader(t, "web1 web?? db 192.0.2.10")
	m := machines[0]
	key, err := os.ReadFile(m.Key)
	if err != nil {
		t.Fatal(err)
	}
	r.WriteFile("provisioning.pem", string(key))
	r.WriteFile("site/index.html", "hello\n")
	m.Run("mkdir -p /var/backups; echo dump >/var/backups/app.sql")

	examples := helpExamples(t, r.Home, "", map[string]string{})
	for _, verb := range []string{"doctor", "trust", "config", "run", "push", "pull", "adopt", "rotate", "keys", "guard"} {
		first, _, _ := strings.Cut(examples[verb], "\n")
		if !strings.HasPrefix(first, "  sshure "+verb) {
			t.Fatalf("the first example of %s is %q", verb, first)
		}
		// Here the twenty names are one machine, which takes one copy at a time.
		r.run(strings.Replace(first, "[01-20]", "01", 1))
	}

	if got := m.Run("cat /var/www/index.html") + r.run("cat app.sql"); got != "hellodump\n" {
		t.Errorf("the copies hold %q", got)
	}
}
