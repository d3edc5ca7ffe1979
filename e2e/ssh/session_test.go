package ssh_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

func TestSessions(t *testing.T) {
	r := newRig(t, sshuretest.Config{Lines: []string{"AcceptEnv X_*", "MaxSessions 1", "Subsystem greet /bin/echo hello"}})
	for script, want := range map[string]string{
		`$SSH web 'echo out; echo err >&2; exit 44' 2>err; echo $?; cat err`:         "out\n44\nerr\n",
		`$SSH web echo '"a  b"' '$((1+1))' -l`:                                       "a  b 2 -l\n",
		`$SSH web 'kill -9 $$' 2>&1; echo $?`:                                        "255\n",
		`echo 'echo piped' | $SSH -T web | tail -1`:                                  "piped\n",
		`echo kept | { $SSH -n web cat; cat; }`:                                      "kept\n",
		`head -c 9000000 /dev/urandom >in; $SSH web cat <in | cmp - in && echo same`: "same\n",
		`$SSH web yes | head -1`:                                                     "y\n",
		`rm -f go; mkfifo go; $SSH web 'exec >&- 2>&-; read x; exit $x' <go | { exec 3>go; cat; echo 7 >&3; }; echo ${PIPESTATUS[0]}`: "7\n",
		`X_A=1 X_B=2 Y=3 $SSH -o 'SendEnv X_A Y' -o 'SetEnv X_C="c d"' web 'echo $X_A.$X_B.$X_C.$Y'`:                                  "1..c d.\n",
		`$SSH -o 'RemoteCommand echo %r' web`:                                            "alice\n",
		`$SSH -s web greet; $SSH -s web nope 2>&1; echo $?`:                              "hello\nsubsystem request failed on channel 0\n255\n",
		`$SSH -o 'LocalCommand echo local %n' -o PermitLocalCommand=yes web echo remote`: "local web\nremote\n",
		`$SSH -o 'LocalCommand echo local' web echo remote`:                              "remote\n",
		`$SSH -t web 'test -t 0' 2>&1; echo $?`:                                          "Pseudo-terminal will not be allocated because stdin is not a terminal.\n1\n",
		`$SSH -tt web 'test -t 0' 2>&1; echo $?`:                                         "Connection to 127.0.0.1 closed.\n0\n",
		`rm -f log; $SSH -v -E log web true 2>&1; test -s log && echo logged`:            "logged\n",
		`$SSH -f web 'echo later' | cat`:                                                 "later\n",
		`$SSH -i /missing web true 2>&1 | cut -d: -f1,2`:                                 "Warning: Identity file /missing not accessible\n",
	} {
		r.both(script, want)
	}
}

func TestOtherServers(t *testing.T) {
	for _, daemon := range []sshuretest.Daemon{sshuretest.OpenSSH87, sshuretest.OpenSSH105, sshuretest.Dropbear, sshuretest.TinySSH} {
		t.Run(daemon.String(), func(t *testing.T) {
			r := newRig(t, sshuretest.Config{Daemon: daemon})
			r.both(`seq 100000 | $SSH web 'tail -1; exit 3'; echo $?`, "100000\n3\n")
			r.both(`mkfifo open$$; $SSH -q -tt web 'test -t 0 && echo terminal' 0<>open$$`, "terminal\n")
		})
	}
}

func TestNewHostKeys(t *testing.T) {
	r := newRig(t, sshuretest.Config{}, "StrictHostKeyChecking accept-new")
	r.both(`rm -f new; $SSH -o UserKnownHostsFile=new -o HostKeyAlias=me@box web true; cut -d' ' -f1 new`, "me@box\n")
	r.both(`$SSH -o UserKnownHostsFile=/dev/null/new web true 2>&1 | wc -l`, "1\n")
}

func TestBanner(t *testing.T) {
	r := newRig(t, sshuretest.Config{Lines: []string{"Banner /etc/banner"}, Setup: `printf 'Keep out\033[2J\n' >/etc/banner`})
	if got := r.ours("web", "true").Stderr; got != `Keep out\x1b[2J`+"\n" {
		t.Errorf("the banner came as %q", got)
	}
	r.both(`$SSH -q web true 2>&1`, "")
}

// Tools tell failures apart by ssh's words, which therefore come before our explanation.
func TestFailuresReadAsInSSH(t *testing.T) {
	r := newRig(t, sshuretest.Config{})
	other := r.host.Endpoint
	other.Key = sshuretest.NewKey(t, sshuretest.Ed25519)
	r.Add("refused", other)
	for _, args := range [][]string{
		{"refused"},
		{"-o", "HostKeyAlias=unknown", "web"},
		{"-p", fmt.Sprint(sshuretest.FreePort(t)), "web"},
	} {
		args = append([]string{"-o", "BatchMode=yes"}, append(args, "true")...)
		theirs, ours := r.SSH(args...), r.ours(args...)
		if ours.Code != 255 || !strings.HasPrefix(ours.Stderr, strings.TrimSpace(theirs.Stderr)+"\n") || !strings.Contains(ours.Stderr, "fix: ") {
			t.Errorf("%q:\nours: %v\ntheirs: %v", args, ours, theirs)
		}
	}
	r.both(`rm -f new; $SSH -o UserKnownHostsFile=new -o StrictHostKeyChecking=accept-new -o HostKeyAlias=fresh web true 2>&1`,
		"Warning: Permanently added 'fresh' (ED25519) to the list of known hosts.\n")
	r.both(`$SSH -q -o HostKeyAlias=unknown -o BatchMode=yes web true 2>&1; echo $?`, "255\n")
}

func TestALostLinkIsAFailure(t *testing.T) {
	r := newRig(t, sshuretest.Config{})
	relay := sshuretest.NewRelay(t, r.host)
	r.Add("cut", relay)
	for _, args := range [][]string{
		{"cut", "yes"},
		{"cut", "(sleep 1; yes) & exit 0"}, // The status comes before the output.
		{"-W", serveBytes(t), "cut"},
	} {
		relay.CutAfter(200_000)
		if result := r.ours(args...); result.Code != 255 || !strings.Contains(result.Stderr, "closed by remote host") {
			t.Errorf("%q: exit %d, %s", args, result.Code, result.Stderr)
		}
	}
}

func TestALostLinkSaysWhy(t *testing.T) {
	r := newRig(t, sshuretest.Config{})
	for i, program := range r.clients() {
		relay, name := sshuretest.NewRelay(t, r.host), fmt.Sprint("stalled", i)
		r.Add(name, relay)
		relay.StallAfter(200_000)
		if got := r.sh(program, `$SSH -o ServerAliveInterval=1 -o ServerAliveCountMax=8 $1 yes 2>&1 >/dev/null | cut -c1-15`, name); got != "Timeout, server\n" {
			t.Errorf("%s, on a silent link: %q", program, got)
		}
	}
	// One byte goes missing well after the login.
	proxy := r.WriteFile("proxy", sshuretest.Program(t, "nc.openbsd")+` "$@" | { dd bs=1 count=20000; dd bs=1 count=1 of=/dev/null; exec cat; } 2>/dev/null`)
	if got := r.ours("-o", "ProxyCommand sh "+proxy+" %h %p", "web", "yes"); got.Code != 255 || !strings.Contains(got.Stderr, "Connection to 127.0.0.1 broke: ") {
		t.Errorf("on a link that spoils data: exit %d, %s", got.Code, got.Stderr)
	}
}

func TestUserWithPercentSigns(t *testing.T) {
	r := newRig(t, sshuretest.Config{Setup: `sed -i '/^alice:/{p;s/^alice/a%h/}' /etc/passwd /etc/shadow`, Lines: []string{"KexAlgorithms sntrup761x25519-sha512@openssh.com"}})
	r.Prepend("Match !user a%h", "  Port 1")
	r.both(`$SSH -l a%h web 'echo $USER'`, "a%h\n")
	r.handedOver()
}

func TestAgentForwarding(t *testing.T) {
	r := newRig(t, sshuretest.Config{})
	key, other := sshuretest.NewKey(t, sshuretest.Ed25519), sshuretest.NewKey(t, sshuretest.Ed25519)
	r.Setenv("SSH_AUTH_SOCK", sshuretest.NewAgent(t, key).Socket)
	r.Setenv("OTHER", sshuretest.NewAgent(t, other).Socket)
	const list = ` web 'ssh-add -l 2>/dev/null' | cut -d' ' -f2`
	r.both(`$SSH`+list, "")
	r.both(`SSH_AUTH_SOCK=/gone $SSH -A web 'echo "[$SSH_AUTH_SOCK]"'`, "[]\n")
	r.both(`$SSH -A`+list, key.Fingerprint()+"\n")
	r.both(`$SSH -o ForwardAgent=$OTHER`+list, other.Fingerprint()+"\n")
	r.both(`$SSH -o 'ForwardAgent=$OTHER'`+list, other.Fingerprint()+"\n")

	// A key for use on the first hop alone must not be seen from there.
	r.Trust("web " + sshuretest.NewKey(t, sshuretest.Ed25519).Authorized())
	r.sh("", `ssh-add -D 2>&1 && ssh-add -H "$1" -h web "$2" 2>&1`, r.KnownHosts, key.Path)
	r.both(`$SSH -A web 'ssh-add -l'; echo $?`, "The agent has no identities.\n1\n")

	// A changed host key turns forwarding off.
	r.both(`SSH_AUTH_SOCK=$OTHER $SSH -A -o HostKeyAlias=web -o StrictHostKeyChecking=no 2>err`+list+`; grep -c 'IDENTIFICATION HAS CHANGED' err`, "1\n")
}

func TestAgentForwardingWhenTheSystemLogsIn(t *testing.T) {
	r := newRig(t, sshuretest.Config{Lines: []string{"KexAlgorithms sntrup761x25519-sha512@openssh.com"}})
	key := sshuretest.NewKey(t, sshuretest.Ed25519)
	r.Setenv("SSH_AUTH_SOCK", sshuretest.NewAgent(t, key).Socket)
	r.both(`$SSH -A web ssh-add -l | cut -d' ' -f2`, key.Fingerprint()+"\n")
	if r.handedOver() == "" {
		t.Error("the key exchange needs the system's ssh")
	}
	// A managed key reaches that ssh through an agent of ours, which the host must not get.
	testbin.OK(t, r.Home, "adopt", "web")
	if got := r.ours("-A", "web", "ssh-add -l"); strings.Count(got.Stdout, "\n") != 1 || !strings.Contains(got.Stdout, key.Fingerprint()) {
		t.Errorf("with a managed key: %v", got)
	}
	r.handedOver()
}
