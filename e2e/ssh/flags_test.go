package ssh_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

func TestFlagsAgreeWithSSH(t *testing.T) {
	t.Parallel()
	home := sshuretest.NewHome(t)
	home.Append("Match tagged prod", "Port 7", "Match command up*", "User by-command", "Match sessiontype subsystem", "User by-subsystem",
		"Host web", "HostName %h.example.com", "LocalForward 9 h:9", "ForwardAgent yes", "Host *", "IdentityFile /none",
		"XAuthLocation /x", "SecurityKeyProvider none")
	oracle := sshuretest.Program(t, "conda/openssh-10.5/bin/ssh")
	settings := func(r sshuretest.Result) []string {
		return slices.DeleteFunc(strings.Split(r.Stdout, "\n"), func(line string) bool { return strings.HasPrefix(line, "gssapi") })
	}
	for _, line := range []string{
		"web", "-2 -46 -Aa -gnx web", "-p2 -p 3 -oPort=4 -l a b@web", "-oUser=c a@web -l b", "a@b@web", "ssh://a%40b@web:2 -p3", "lxc:box", "::1",
		"-o ForwardAgent=yes -a -o RequestTTY=no -t web", "-tt web", "-t -T -t web", "-vv web", "-v -q web", "-N web", "-fN web", "-f web true",
		"web uptime -p 2", "web -p 2 -- -l", "-- web -p 2", "-s web sftp", "-P prod web", "-Y -b 127.0.0.1 -B lo -e ^B -e none web",
		"-c aes128-ctr -c ^aes256-ctr -m hmac-sha1 web", "-S /a/%h -o ControlPath=/b web", "-S none web", "-J a@gw:2,[::1] web",
		"-L 1:h:2 -L :3:[::1]:4 -L /a:/b -R 0:h:5 -R 6 -D 7 -D h:8 web", "-W h:1 web", "-i /missing -i " + home.Config + " web", "-I /x.so web",
		// Each of these is refused.
		"", "-1 web", "-j web", "--json web", "web -p", "-p 0 web", "-l a;b web", "a;b", "@web", "ssh://web/x", "-s web", "-N -s web x", "-f web",
		"-J a -J b web", "-o ProxyCommand=x -J a web", "-J a;b web", "-L 1 web", "-L 0:h:1 web", "-D h:1:2 web", "-W h web", "-W a:1 -W b:2 web",
		"-c nope web", "-e ab web", "-o Nope=1 web", "-o Host=x web", "-o RemoteCommand=a web b", "-F /missing web", "-F '' web",
	} {
		args := []string{"-G"}
		for word := range strings.FieldsSeq(line) {
			args = append(args, strings.Trim(word, "'"))
		}
		theirs := sshuretest.Run(t, home.Command(oracle, append([]string{"-F", home.Config}, args...)...))
		ours := testbin.Run(t, home, "ssh", args...)
		want, got := settings(theirs), settings(ours)
		if ours.Code != theirs.Code || !slices.Equal(got, want) || ours.Code != 0 && ours.Stderr == "" {
			t.Errorf("ssh -G %s: exit %d, want %d\nours:   %q %s\ntheirs: %q %s", line, ours.Code, theirs.Code,
				without(got, want), ours.Stderr, without(want, got), theirs.Stderr)
		}
	}
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

func TestConfigShowsOrigins(t *testing.T) {
	t.Parallel()
	home := sshuretest.NewHome(t)
	file := home.WriteFile("work.conf", "Host web\n  HostName %h.example.com\n  IdentityFile /keys/%h\n  IdentityFile /keys/old\n  ProxyCommand none\n")
	home.Prepend("Include " + file)
	type setting struct {
		Keyword, Value, Origin, File string
		Line                         int
	}
	list := func(args ...string) []setting {
		return testbin.Decode[struct{ Settings []setting }](t, testbin.OK(t, home, "config", append(args, "--json", "web")...))[0].Settings
	}
	got := list("-p", "2")
	for _, want := range []setting{
		{"HostName", "web.example.com", file + ":2", file, 2},
		{"Port", "2", "command line", "", 0},
		{"IdentityFile", "/keys/web.example.com", file + ":3", file, 3},
		{"IdentityFile", "/keys/old", file + ":4", file, 4},
		{"ProxyCommand", "none", file + ":5", file, 5},
	} {
		if !slices.Contains(got, want) {
			t.Errorf("%v is not among %v", want, got)
		}
	}
	if standard := (setting{"ConnectionAttempts", "1", "default", "", 0}); slices.Contains(got, standard) || !slices.Contains(list("--all"), standard) {
		t.Error("defaults must be shown with --all, and only then")
	}
	if text := testbin.OK(t, home, "config", "web").Stdout; !regexp.MustCompile(`work.conf:2 +HostName web.example.com\n`).MatchString(text) {
		t.Errorf("as text:\n%s", text)
	}
	home.WriteFile("work.conf", "\nPort x\n")
	if result := testbin.Run(t, home, "config", "web"); result.Code != 2 || !strings.Contains(result.Stderr, file+":2") {
		t.Errorf("a bad file: %v", result)
	}
}

func TestHandOver(t *testing.T) {
	r := newRig(t, sshuretest.Config{}, "ControlPath "+filepath.Join(sshuretest.TempDir(t), "socket"))
	for _, c := range []struct {
		args   string
		code   int
		passed bool
	}{
		{"web exit 3", 3, false},
		{"-X web exit 3", 3, false}, // There is no display to forward.
		{"-Q cipher", 0, true},
		{"-C web exit 4", 4, true},
		{"-tt -o EnableEscapeCommandline=yes web exit 2", 2, true},
		{"-o ControlMaster=auto -o ControlPersist=60 web exit 5", 5, true},
		{"-o PubkeyAuthentication=no web exit 6", 6, true}, // Only the master that is now open gets in.
		{"-O exit web", 0, true},
	} {
		result := r.ours(strings.Fields(c.args)...)
		if calls := r.handedOver(); result.Code != c.code || c.passed != (calls == "-F "+r.Config+" "+c.args+"\n") {
			t.Errorf("%s: %v\nthe system's ssh got %q", c.args, result, calls)
		}
	}
}

func TestHandOverNeverComesBack(t *testing.T) {
	r := newRig(t, sshuretest.Config{})
	wrapper, copied := t.TempDir(), t.TempDir()
	sshuretest.WriteProgram(t, filepath.Join(wrapper, "ssh"), "#!/bin/sh\nexec "+testbin.Path(t)+" ssh \"$@\"\n")
	binary, err := os.ReadFile(testbin.Path(t))
	if err != nil {
		t.Fatal(err)
	}
	sshuretest.WriteProgram(t, filepath.Join(copied, "ssh"), string(binary))
	r.Setenv("PATH", strings.Join([]string{filepath.Dir(r.link), wrapper, copied}, ":"))
	run := func(args ...string) sshuretest.Result {
		return sshuretest.Run(t, r.Command("timeout", append([]string{"60", r.link, "-F", r.Config}, args...)...))
	}
	if result := run("-M", "web"); result.Code != 255 || !strings.Contains(result.Stderr, "-M needs OpenSSH's ssh") {
		t.Errorf("a flag that needs ssh: %v", result)
	}
	if result := run("-C", "web", "exit 3"); result.Code != 3 {
		t.Errorf("a flag that only saves time: %v", result)
	}
}

func TestNoHomeIsNotTheWorkingFolder(t *testing.T) {
	t.Parallel()
	host := sshuretest.NewSSHD(t, sshuretest.Config{Setup: "mkdir -p /srv/checkout/.ssh; echo Port 7 >/srv/checkout/.ssh/config; chmod -R a+rX /srv/checkout"})
	got := host.Run(`install "$1" /srv/sshure; cd /srv/checkout
		setpriv --reuid 4242 --regid 4242 --clear-groups env -i USER=job SSHURE_STATE=/srv/state /srv/sshure ssh -G web`, copyBinary(t, sshuretest.TempDir(t)))
	if !strings.Contains(got, "\nport 22\n") {
		t.Errorf("got\n%s", got)
	}
}
