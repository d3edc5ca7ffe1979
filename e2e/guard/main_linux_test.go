package guard_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/machine"
	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

func TestMain(m *testing.M) { machine.Main(m.Run) }

// everything asks for each fault with each mishap, where the default is a sample.
var everything = os.Getenv("SSHURE_TEST_EVERY_GUARD") != ""

// A line is what guard prints for a host.
type line struct {
	testbin.Line
	ID, Protection string
	Committed      bool
}

// guard runs sshure guard, and fails the test unless the host ends with status.
func guard(t *testing.T, m *machine.Machine, status string, args ...string) line {
	t.Helper()
	result := testbin.Run(t, m.Home, "guard", append([]string{"--json"}, args...)...)
	lines := testbin.Decode[line](t, result)
	if len(lines) != 1 || lines[0].Status != status || (result.Code == 0) != (status == "ok") || strings.Contains(lines[0].Message, "never started") {
		t.Fatalf("guard %q: want %s: %v", args, status, result)
	}
	return lines[0]
}

// hold starts a guard whose change waits for release before it ends, and
// returns once the change is made.
func hold(t *testing.T, m *machine.Machine, change string, flags ...string) (kill, release func()) {
	t.Helper()
	m.Run("rm -f /run/lock/made /run/lock/released; install -d -m 1777 /run/lock")
	script := change + "; touch /run/lock/made; until [ -e /run/lock/released ]; do sleep 0.1; done"
	kill = sshuretest.Background(t, testbin.Command(t, m.Home, "guard", slices.Concat(flags, []string{"--", script})...))
	m.Await("test -e /run/lock/made")
	return kill, func() { m.Run("touch /run/lock/released") }
}

// snapshot describes all that a guard should leave as it found it.
func snapshot(m *machine.Machine) string {
	return m.Run(`find /etc/ssh /root/.ssh /home/*/.ssh /etc/nftables.conf -exec stat -c '%n %a %U' {} + -type f -exec cksum {} + | sort
		nft list ruleset; iptables -S | grep -v ACCEPT || true`)
}

// awaitFinished waits until the latest guard has ended, and checks that it left nothing behind.
func awaitFinished(t *testing.T, m *machine.Machine) {
	t.Helper()
	m.Await(`test -e /var/lib/sshure/last/finished || test -e /home/plain/.sshure-guard/last/finished`)
	m.Await(`! pgrep -f 'guard[.]sh' && ! pgrep -f 'sleep 3[0]00'`)
	m.Await(`[ ! -d /run/systemd/system ] || [ -z "$(systemctl list-units --all --no-legend 'sshure*')" ]`)
	left := m.Run(`ls -d /var/lib/sshure/lock /var/lib/sshure/*/saved /etc/systemd/system.control /var/spool/cron/crontabs/* 2>/dev/null || true`)
	if left != "" {
		t.Errorf("left behind:\n%s", left)
	}
}

func contains(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("want %q in:\n%s", want, text)
	}
}
