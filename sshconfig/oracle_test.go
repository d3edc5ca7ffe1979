package sshconfig_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sshure/sshure/sshconfig"
	"github.com/sshure/sshure/sshuretest"
)

// An oracle is a real ssh, and the lines of its -G that depend on its build.
type oracle struct {
	program string
	ignore  []string
}

var (
	newest = oracle{"conda/openssh-10.5/bin/ssh", []string{
		"gssapiauthentication", "gssapidelegatecredentials", "globalknownhostsfile", "xauthlocation", "securitykeyprovider",
	}}
	system = oracle{"ssh", slices.Concat(newest.ignore, strings.Fields(`
		gssapikeyexchange gssapitrustdns gssapirenewalforcesrekey gssapikexalgorithms forwardx11trusted serveraliveinterval
		ciphers kexalgorithms hostkeyalgorithms hostbasedacceptedalgorithms pubkeyacceptedalgorithms casignaturealgorithms
		ipqos warnweakcrypto obscurekeystroketiming channeltimeout revokedhostkeys`))}
)

// A call is the arguments of one ssh -G.
type call struct {
	config, host, command string
	options               []string
}

// compare fails unless ssh and Dump print the same or both refuse. It reports whether they took the call.
func (o oracle) compare(t *testing.T, c call) bool {
	t.Helper()
	args := []string{"-G", "-F", c.config}
	query := sshconfig.Query{Host: c.host, Command: c.command}
	for _, option := range c.options {
		args = append(args, "-o", option)
		query.Overrides = append(query.Overrides, sshconfig.Override{Line: option})
	}
	args = append(append(args, "--", c.host), strings.Fields(c.command)...)
	theirs := sshuretest.Run(t, exec.Command(sshuretest.Program(t, o.program), args...))

	var dump string
	config, err := sshconfig.Load(c.config)
	if err == nil {
		dump, err = config.Dump(t.Context(), query)
	}
	want, got := o.lines(theirs.Stdout), o.lines(dump)
	if (err == nil) != (theirs.Code == 0) || !slices.Equal(got, want) {
		text, _ := os.ReadFile(c.config)
		if err != nil || theirs.Code != 0 {
			want, got = nil, nil
		}
		t.Errorf("ssh %q\n%s\nssh: exit %d, %s%q\nours: %v, %q", args, text, theirs.Code, theirs.Stderr, without(want, got), err, without(got, want))
	}
	return err == nil
}

func (o oracle) lines(dump string) []string {
	return slices.DeleteFunc(strings.Split(dump, "\n"), func(line string) bool {
		keyword, _, _ := strings.Cut(line, " ")
		return slices.Contains(o.ignore, keyword) || o.program == "ssh" && strings.HasPrefix(line, "identityfile ~/.ssh/id_")
	})
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

// write saves text, in which DIR stands for dir, and returns its path.
func write(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(strings.ReplaceAll(text, "DIR", dir)), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func includedFiles(t *testing.T) string {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"d/10-a.conf": "Host web\n Port 10\nHost other\n", "d/9-b.conf": "Port 9\nUser nine", "d/.swap.conf": "Garbage here",
		"d/folder.conf/x": "", "with space": "User spaced", "web.conf": "User by-name", "nested": "Include DIR/d/9*",
		"all": "Match all\n Port 77\nHost *\n User all", "final": "Match final\n Port 78", "loop": "Include DIR/loop",
		"bad": "Port x", "unknown": "Frobnicate yes", "open": "Port 1",
	} {
		write(t, dir, name, text)
	}
	if err := os.Chmod(filepath.Join(dir, "open"), 0o666); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("nowhere", filepath.Join(dir, "d/dangling.conf")); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestHardCasesAgreeWithSSH(t *testing.T) {
	t.Parallel()
	dir := includedFiles(t)
	for _, text := range []string{
		"",
		"  pOrT = 2 # two\r\n\tUSER\t\"a b\"\f\n#Port 3\n\"HostName\" x\n=Tag t\nPort\"",
		`IdentityFile a\ b` + "\n" + `IdentityFile 'c "d'e\\f\g` + "\nIdentityFile a#b\nIdentityFile \"a b\"",
		"Host WEB\n Port 1\nHost web,db\n Port 2\nHost !db\n Port 3\nHost * !w?b\n Port 4\nHost *b\n Port 5",
		"Host # nobody\n Port 1",
		"Match host WEB,db\n Port 1",
		"Match host=real\n Port 1\nHost web\n HostName Real\nMatch host real originalhost web\n User u",
		"HostName %h.Example.COM\nHost web.example.com\n Port 1\nMatch final\nHost web\n User first-pass",
		"Match !final\n Port 1\nMatch canonical\n Port 2",
		"Match final all\n SendEnv A\nHost *\n SendEnv B C -A",
		"CanonicalizeHostname yes\nMatch canonical host web\n Port 1",
		"CanonicalizeHostname yes\nCanonicalDomains A.example. b.example\nCanonicalizePermittedCNAMEs *.A:*.b,c *\nProxyCommand nc",
		"Match final !host db !exec false\n Port 1",
		"User u\nPort 5\nMatch exec \"test %h.%n.%p.%r.%k = web.web.5.u.web\"\n Tag yes\nMatch tagged yes\n BatchMode yes",
		"Match tagged \"\" command \"\" sessiontype shell\n Port 1\nMatch tagged *\n User u",
		"Match version OpenSSH_10.*\n Port 1\nMatch !localuser nobody !user nobody\n User u",
		"Match localnetwork 127.0.0.0/8\n Port 1\nMatch localnetwork 203.0.113.7,2001:db8::/32\n User u",
		"Include DIR/d/*.conf\nTag after-include",
		"Include DIR/d/[!9]*.conf DIR/missing \"DIR/with space\" DIR/[",
		"Include DIR/%h.conf DIR/nested",
		"Host db\n Include DIR/all DIR/final\nMatch canonical\n Tag second-pass",
		"IgnoreUnknown FROB*,x\nInclude DIR/unknown\nHost db\n x 1\n x 2",
		"ProxyJump none\nProxyCommand nc %h %p",
		"ProxyCommand none\nProxyJump gw",
		"ProxyJump ssh://a@b:1,u@[::1]:ssh # comment\nProxyCommand nc\nControlPath /%j/%C",
		"ProxyJump a@b@192.0.2.1:22\nProxyUseFdpass yes",
		"ProxyCommand = sh -c \"a  'b'\" # kept\nLocalCommand x %T\nKnownHostsCommand /x %H",
		"ControlPath ~/%C-%L-%l-%d-%i-%k-%n-%p-%r-%u-%%-${PATH}\nHostKeyAlias Alias",
		"User %u-%h\nRemoteCommand echo %r ${X}\nSetEnv A=%h B=\"b c\" A=2\nSetEnv C=3",
		"ConnectTimeout none\nConnectTimeout 1h30m1.5\nServerAliveInterval 1W\nRekeyLimit 1.5G\nRekeyLimit 1K 2m",
		"ForwardAgent no\nForwardAgent /dev/null",
		"Host db\n SyslogFacility local3\n StreamLocalBindMask 077\n RefuseConnection no\n HostKeyAlgorithms !ssh-rsa",
		"Ciphers ^aes256-cbc,aes128-ctr\nMACs -*sha1*,umac*\nKexAlgorithms +diffie-hellman-group1-sha1\nHostKeyAlgorithms *rsa*,ssh-ed25519*",
		"Ciphers -*\nCASignatureAlgorithms +ssh-rsa\nPubkeyAcceptedKeyTypes -*cert*,!ssh-ed*",
		"LocalForward :1 [::1]:http\nLocalForward /a/%h /b\nRemoteForward 0 h:1\nRemoteForward 1080\nRemoteForward \"/a b\"\nDynamicForward *:2\nDynamicForward *:2",
		"LocalForward 1 h:1\nTunnel yes\nClearAllForwardings yes",
		"UserKnownHostsFile none\nRevokedHostKeys ~/a %d/b\nIdentityFile none\nIdentityAgent none",
		"UpdateHostKeys ask\nRequestTTY no",
		"Protocol 2\nCipher x\nUseRoaming no\nRSAAuthentication yes\nKeepAlive no\nChallengeResponseAuthentication no",
		"HostName 127.1", "HostName 0x7f.0.0.010", "HostName 2001:DB8:0::1", "HostName 2001:DB8::1", "HostName FE80::1%%Nosuch", "HostName 1.2.3.4.5",
		"VersionAddendum none", "VersionAddendum a %h # b", "LogVerbose a b",
	} {
		if !newest.compare(t, call{config: write(t, dir, "config", text), host: "web"}) {
			t.Errorf("both refuse %q", text)
		}
	}
}

func TestRefusalsAgreeWithSSHAndNameTheLine(t *testing.T) {
	t.Parallel()
	dir := includedFiles(t)
	for _, text := range []string{
		"Frobnicate yes", "Host db\nFrobnicate yes", "Host db\nPort 0", "Port 65536", "Port 1 2", "Port", "Port # none", "User \"\"", "User \"a",
		"Port==1", "BatchMode maybe", "Compression true", "ConnectTimeout 5x", "ConnectTimeout 1.5m", "ConnectionAttempts 0", "RekeyLimit 1",
		"Ciphers aes*", "Ciphers +nope", "MACs +", "KexAlgorithms x", "HostKeyAlgorithms nope*", "HostKeyAlgorithms !ssh-rsa",
		"CASignatureAlgorithms ssh-ed25519-cert-v01@openssh.com", "UserKnownHostsFile none a", "SendEnv A=b", "SetEnv A", "EscapeChar ab",
		"LocalForward 1", "LocalForward 0 h:1", "LocalForward 1 h", "RemoteForward a:b:c", "DynamicForward 1 2", "PermitRemoteOpen h",
		"Host \"\"", "Match", "Match host", "Match all host x", "Match host a user b all", "Match colour red", "Match localnetwork 10.0.0.1/8",
		"Match exec %z", "Match host db exec %z", "Match exec \"kill -9 $$\"", "HostName %p", "ControlPath %z", "ControlPath ${SSHURE_UNSET}", "ControlPath ~nosuchuser/x",
		"Host db\nIdentityAgent ${SSHURE_UNSET}", "IdentityAgent $a-b", "ProxyJump a,,b", "ProxyJump a:0", "ProxyJump ssh://a/path", "ProxyJump web",
		"RefuseConnection \"use the other one\"", "CanonicalDomains a..b", "CanonicalizeHostname yes\nCanonicalizeFallbackLocal no",
		"ProxyCommand -\nProxyUseFdpass yes", "ForkAfterAuthentication yes", "ProxyCommand echo it's", "AddKeysToAgent yes 5m", "IPQoS fast",
		"Include DIR/loop", "Host db\nInclude DIR/bad", "Include DIR/unknown", "Include DIR/open",
	} {
		path := write(t, dir, "config", text)
		if newest.compare(t, call{config: path, host: "web"}) {
			t.Errorf("both take %q", text)
			continue
		}
		config, err := sshconfig.Load(path)
		if err == nil {
			_, err = config.Dump(t.Context(), sshconfig.Query{Host: "web"})
		}
		want := sshconfig.Origin{File: path, Line: 1 + strings.Count(text, "\n")}
		if _, included, ok := strings.Cut(text, "Include DIR/"); ok {
			want = sshconfig.Origin{File: filepath.Join(dir, included), Line: map[bool]int{true: 1}[included != "open"]}
		}
		if got := originOf(t, err); got != want {
			t.Errorf("%q: the error is at %v, want %v: %v", text, got, want, err)
		}
	}
}

func TestIncludePatterns(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for i, name := range []string{"d/a", "d/b", "d/B", "d/1x", "d/^", "d/]", "d/-", "d/.h", "d/[x]", "d/[", "d/a+", "e/a/c", "e/a-b/c", "e/.x/c", "e/top", "top"} {
		write(t, dir, name, "SendEnv FILE"+strconv.Itoa(i))
	}
	if err := os.Symlink("e/a", filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	for pattern := range strings.FieldsSeq(`d/* d/? d/.* d/[.]h d/\.h d/[^a] d/[!a] d/[a-b] d/[b-a] d/[a-] d/[]a] d/[!]a] d/[[:digit:]]* d/[[:upper:]a]
		d/[x] d/\[x] d/[ d/*[ d/?+ d/{a,b} e/*/c e/*/ e/*/../top link/../to* e//a/./c e/top/x`) {
		if !newest.compare(t, call{config: write(t, dir, "config", "Include DIR/"+pattern), host: "web"}) {
			t.Errorf("both refuse %s", pattern)
		}
	}
}

// Every other ~ is the account's home from the user database.
func TestIncludeGoesByHOME(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	write(t, home, "port.conf", "Port 7")
	if !system.compare(t, call{config: write(t, home, "config", "Include ~/port.conf"), host: "web"}) {
		t.Error("both refuse it")
	}
}

// What Debian's 9.2 takes must load, though 10.5 refuses it.
func TestOlderAndVendorConfigsLoad(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, text := range []string{
		"GSSAPIKeyExchange yes\nGSSAPITrustDNS yes\nProtocolKeepAlives 5\nSetupTimeOut 5\nUseBlacklistedKeys no",
		"HostKeyAlgorithms +ssh-dss\nPubkeyAcceptedKeyTypes +ssh-dss",
		"SetEnv FULL=100% PS1=${SSHURE_UNSET}\nUser a%z\nInclude DIR/100%",
		"ServerAliveInterval 1s1s",
		"KexAlgorithms gss-gex-sha1-,gss-curve25519-sha256-,curve25519-sha256",
		"IdentityFile pkcs11:id=%01",
	} {
		if !system.compare(t, call{config: write(t, dir, "config", text), host: "web"}) {
			t.Errorf("both refuse %q", text)
		}
	}
	resolve(t, "RSAMinSize 2048\nKexAlgorithms mlkem1024nistp384-sha384,curve25519-sha256\nGSSAPIKexAlgorithms gss-curve25519-sha256-", "web")
	if !sshconfig.KnownOn("darwin", "UseKeychain") || sshconfig.KnownOn("linux", "UseKeychain") {
		t.Error("UseKeychain must load on macOS, and only there")
	}
}
