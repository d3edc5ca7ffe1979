package sshconfig_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Each entry is a keyword, then arguments for it between bars.
var (
	anyRelease = []string{
		"HostName|%h.example.com|DB|web1|192.0.2.1|2001:db8:0::1|10.1",
		"User|alice|bob|root|\"a b\"", "Port|22|2222|+80|007",
		"IdentityFile|~/a|%d/b|\"c d\"|none|${PATH}", "IdentityFile2|e", "CertificateFile|x-cert.pub|%h",
		"IdentitiesOnly|yes|no|True", "IdentityAgent|none|SSH_AUTH_SOCK|$SOCK|~/%h.sock",
		"ProxyJump|gw|a@gw:2,b|[::1]:22|ssh://u@gw", "ProxyCommand|none|nc %h %p|sh -c \"x 'y'\"",
		"StrictHostKeyChecking|yes|no|off|ask|accept-new", "HostKeyAlias|Alias|other",
		"UserKnownHostsFile|/dev/null|~/a %d/%k|~/.ssh/known_hosts|none", "UpdateHostKeys|yes|no|ask", "VerifyHostKeyDNS|yes|no|ask",
		"SendEnv|LANG LC_*|-LC_*|A -L*|B", "SetEnv|A=1 B=\"x y\"|A=2 A=3|C=",
		"LocalForward|80 h:80|[::1]:81 [::2]:82|/a/%r /b|h:1 /c", "RemoteForward|0 h:1|*:2 /x|1080|/y h:3", "DynamicForward|1080|localhost:1",
		"ClearAllForwardings|no|no|yes", "ExitOnForwardFailure|yes", "GatewayPorts|yes|no", "PermitRemoteOpen|any|none|h:1 *:*",
		"ControlMaster|auto|yes|autoask", "ControlPath|none|~/%r@%h:%p|/%n/%L/%u/%i", "ControlPersist|yes|no|10m|0",
		"ConnectTimeout|5|1m|none|0", "ConnectionAttempts|1|3", "ServerAliveCountMax|0|9", "NumberOfPasswordPrompts|0|1",
		"MACs|-hmac-sha1*|+hmac-md5|^hmac-sha2-512|hmac-sha1,hmac-sha1", "Compression|yes|No", "BatchMode|yes|false",
		"RequestTTY|yes|no|force|auto", "RemoteCommand|none|echo %h %%", "SessionType|default|none", "StdinNull|yes",
		"LogLevel|fatal|ERROR|Verbose|info", "SyslogFacility|auth|LOCAL1", "EscapeChar|none|^A|x|\" \"|\\\\",
		"AddKeysToAgent|yes|ask|confirm|confirm 1h|5m|0", "ForwardAgent|yes|no|/dev/null", "AddressFamily|any",
		"PubkeyAuthentication|no|unbound|host-bound", "PreferredAuthentications|publickey,password", "PasswordAuthentication|no",
		"KbdInteractiveAuthentication|no", "ChallengeResponseAuthentication|yes", "KbdInteractiveDevices|pam", "HostbasedAuthentication|yes",
		"CanonicalizeHostname|no|yes|always", "CanonicalizeMaxDots|0|2", "CanonicalizeFallbackLocal|yes", "CanonicalDomains|none",
		"RekeyLimit|default|1G|64K 1h|default none", "StreamLocalBindMask|0111|7", "StreamLocalBindUnlink|yes", "FingerprintHash|md5|SHA512",
		"Tunnel|yes|ethernet|no", "TunnelDevice|1|any:2|3:4", "TCPKeepAlive|no", "CheckHostIP|yes", "HashKnownHosts|yes", "VisualHostKey|yes",
		"BindAddress|127.0.0.1", "BindInterface|lo", "LocalCommand|echo %h|none", "PermitLocalCommand|yes", "KnownHostsCommand|/x %H|none",
		"PKCS11Provider|none|/x.so", "RequiredRSASize|2048", "ForwardX11|yes", "ForwardX11Timeout|1d", "EnableEscapeCommandline|yes",
		"NoHostAuthenticationForLocalhost|yes", "EnableSSHKeysign|yes", "IgnoreUnknown|Frob*", "Protocol|2",
	}
	newRelease = []string{
		"Ciphers|+aes128-cbc|-aes*-ctr|^aes256-ctr|3des-cbc,aes128-ctr", "KexAlgorithms|-sntrup*|^diffie-hellman-group14-sha1|curve25519-sha256",
		"HostKeyAlgorithms|+ssh-rsa|-*cert*|^rsa-sha2-512|ecdsa*|ssh-ed25519,sk-*", "PubkeyAcceptedAlgorithms|+ssh-rsa*|-sk*,webauthn*",
		"HostbasedKeyTypes|ssh-ed25519", "CASignatureAlgorithms|+ssh-rsa|-ecdsa*|rsa*", "ServerAliveInterval|30|none|2.5", "ForwardX11Trusted|yes",
		"Port|ssh", "Tag|prod|dev", "LogLevel|quiet", "User|%u|%h-admin", "SetEnv|H=%h P=${PATH}", "ControlPath|/%C/%j", "ProxyJump|none|gw # why", "RevokedHostKeys|none|~/a /%h",
		"IPQoS|af21|lowdelay throughput|8 EF|none|184", "ObscureKeystrokeTiming|no|interval:80|interval:20", "ChannelTimeout|none|session=5m *=1h",
		"WarnWeakCrypto|no|no-pq-kex", "VersionAddendum|none|for %r", "LogVerbose|none|kex.c:*",
	}
	mistakes = []string{"Frobnicate|yes", "Port|0|x|1 2", "User|\"open", "BatchMode|maybe", "MACs|nope", "LocalForward|1", "HostName|%z"}

	names    = []string{"web1", "web2", "db", "DB", "web1.example.com", "192.0.2.1", "2001:db8::1"}
	patterns = append([]string{"*", "*", "web*", "web?", "*.example.com", "*b*", "w*.com", "192.0.2.*", "?*", "gw"}, names...)

	anyCriteria = []string{"user|alice|root,bob|*,!bob", "localuser|*|nobody", "exec|true|false|\"test %h = db\"|\"test %p = 22\"", "canonical"}
	newCriteria = []string{"final", "tagged|prod|*|\"\"", "command|up*|\"\"", "sessiontype|shell|exec,none", "version|OpenSSH_1*", "localnetwork|127.0.0.0/8|203.0.113.0/24"}
)

type generator struct {
	*rand.Rand
	t               *testing.T
	dir             string
	lines, criteria []string
	files           int
}

func (g *generator) pick(from ...string) string { return from[g.IntN(len(from))] }

func (g *generator) entry(from []string) (keyword, argument string) {
	keyword, arguments, _ := strings.Cut(g.pick(from...), "|")
	return keyword, g.pick(strings.Split(arguments, "|")...)
}

func (g *generator) option() string {
	from := g.lines
	if n := g.IntN(300); n == 0 {
		from = mistakes
	} else if n < 80 {
		from = from[:10] // those that steer Match and the route
	}
	keyword, argument := g.entry(from)
	return g.pick(keyword, keyword, strings.ToLower(keyword), strings.ToUpper(keyword)) + g.pick(" ", " ", "\t", "=", " = ") + argument
}

func (g *generator) patterns(separator string) string {
	list := make([]string, 1+g.IntN(3))
	for i := range list {
		list[i] = g.pick("", "", "", "", "!") + g.pick(patterns...)
	}
	return strings.Join(list, separator)
}

func (g *generator) match() string {
	line := "Match"
	for range 1 + g.IntN(2) {
		name, argument := g.entry(g.criteria)
		if g.IntN(2) == 0 {
			name, argument = g.pick("host", "originalhost"), g.patterns(",")
		}
		line += " " + g.pick("", "", "", "!") + name + " " + argument
	}
	return g.pick(line, line, line, line, "Match all", "Match final")
}

func (g *generator) file(depth int) string {
	var text strings.Builder
	for range g.IntN(40 >> depth) {
		var line string
		switch n := g.IntN(20); {
		case n < 3:
			line = "Host " + g.patterns(" ")
		case n < 5:
			line = g.match()
		case n == 5 && depth < 3:
			line = "Include " + g.file(depth+1) + g.pick("", "*", " DIR/missing")
		case n == 6:
			line = g.pick("", "# Port 1")
		default:
			line = g.option()
		}
		text.WriteString(g.pick("", "  ", "\t") + line + g.pick("\n", "\n", " \n", "\r\n"))
	}
	g.files++
	return write(g.t, g.dir, fmt.Sprintf("%03d.conf", g.files), text.String())
}

// SSHURE_TEST_CONFIGS raises the number of configurations.
func TestGeneratedConfigsAgreeWithSSH(t *testing.T) {
	t.Parallel()
	count, err := strconv.Atoi(cmp.Or(os.Getenv("SSHURE_TEST_CONFIGS"), "200"))
	if err != nil {
		t.Fatal(err)
	}
	for name, o := range map[string]oracle{"newest": newest, "system": system} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			taken := 0
			for seed := 0; seed < count && !t.Failed(); seed++ {
				g := generator{Rand: rand.New(rand.NewPCG(uint64(seed), 0)), t: t, dir: t.TempDir(), lines: anyRelease, criteria: anyCriteria}
				if name == "newest" {
					g.lines, g.criteria = slices.Concat(anyRelease, newRelease), slices.Concat(anyCriteria, newCriteria)
				}
				c := call{config: g.file(0), host: g.pick(names...), command: g.pick("", "", "uptime")}
				for range g.IntN(3) {
					c.options = append(c.options, g.option())
				}
				if o.compare(t, c) {
					taken++
				}
			}
			if !t.Failed() && (taken < count*3/4 || taken == count) {
				t.Errorf("ssh took %d of %d configurations: the generator must make mostly good ones, and some bad", taken, count)
			}
		})
	}
}
