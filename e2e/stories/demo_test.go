package stories

import (
	"bufio"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

// The demo runs for a user of a throw-away machine, whose own SSH files would
// each lead it astray.
func TestDemoLeavesItsUsersFilesAlone(t *testing.T) {
	t.Parallel()
	machine, home := sshuretest.NewSSHD(t, sshuretest.Config{}), sshuretest.NewHome(t)
	home.Add("machine", machine)
	binary, err := os.ReadFile(testbin.Path(t))
	if err != nil {
		t.Fatal(err)
	}
	machine.WriteFile("/opt/demo", string(binary), 0o755)
	machine.Run(`echo Nonsense >/home/alice/.ssh/config
		echo 'AuthorizedKeysFile /home/alice/.ssh/authorized_keys' >/etc/ssh/sshd_config.d/keys.conf
		mkdir -m 777 /var/scratch`)
	const list = `find /home /root /etc/ssh /var/scratch/ -mindepth 1 -printf '%p %s %C@\n' | sort`
	before := machine.Run(list)

	got := home.SSH("machine", "TMPDIR=/var/scratch /opt/demo demo")
	for _, want := range []string{"✗ nixos", "still in", "No node saw another's password", "✗ node3", "All three stories went as told"} {
		if got.Code != 0 || !strings.Contains(got.Stdout, want) {
			t.Fatalf("want %q: %v", want, got)
		}
	}
	if after := machine.Run(list); after != before {
		t.Errorf("files before:\n%s\nafter:\n%s", before, after)
	}
}

func TestDemoFailsIfAStoryDoes(t *testing.T) {
	t.Parallel()
	home, path := sshuretest.NewHome(t), sshuretest.TempDir(t)
	sshuretest.WriteProgram(t, path+"/sh", "#!/bin/sh\nexit 1\n")
	home.Setenv("PATH", path)
	if stories, got := testbin.JSON(t, home, "demo"); got.Code != 1 || stories["nixops"].Status != "failed" {
		t.Error(got)
	}
}

func TestDemoKeepsItsHostsForTheCommandsItPrints(t *testing.T) {
	t.Parallel()
	home, scratch := sshuretest.NewHome(t), sshuretest.TempDir(t)
	home.Setenv("TMPDIR", scratch)
	demo := testbin.Command(t, home, "demo", "--keep")
	stdout, _ := demo.StdoutPipe()
	sshuretest.Background(t, demo)

	var commands []string
	for lines := bufio.NewScanner(stdout); lines.Scan() && !strings.Contains(lines.Text(), "as you"); {
		if line := lines.Text(); commands != nil || strings.HasPrefix(line, "  cd ") {
			commands = append(commands, line)
		}
	}
	if len(commands) < 3 {
		t.Fatalf("the commands to try are %q", commands)
	}
	if got := sshuretest.Run(t, home.Command("sh", "-exc", strings.Join(commands, "\n"))); got.Code != 0 {
		t.Error(got)
	}

	setUp := strings.Join(commands[:2], "\n") + "\n"
	if got := sshuretest.Run(t, home.Command("sh", "-c", setUp+"demo run nixos -- sudo -V")); !strings.Contains(got.Stderr, "a practice host has no sudo") {
		t.Errorf("the machine's sudo is in reach: %v", got)
	}
	got := sshuretest.Run(t, home.Command("sh", "-c", setUp+"demo run nixos -- getent passwd"))
	if strings.Count(got.Stdout, "\n") != 1 || !strings.Contains(got.Stdout, scratch) {
		t.Errorf("the machine's accounts are in sight: %v", got)
	}

	if err := demo.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	_, _ = io.Copy(io.Discard, stdout)
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
