package sshcmd

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sshure/sshure/sshconfig"
)

const (
	plainFlags    = "1246ACGKMNTVXYZafgknqstvxy"
	argumentFlags = "BDEFIJLOPQRSWbceilmopw"
	// foreignFlags ask for what only the system's ssh can do.
	foreignFlags = "MOQZwy"
)

var errUsage = errors.New("bad usage")

// switches are the flags that set keywords to a fixed value.
var switches = map[byte]map[sshconfig.Keyword]string{
	'4': {sshconfig.AddressFamily: "inet"},
	'6': {sshconfig.AddressFamily: "inet6"},
	'A': {sshconfig.ForwardAgent: "yes"},
	'a': {sshconfig.ForwardAgent: "no"},
	'C': {sshconfig.Compression: "yes"},
	'f': {sshconfig.ForkAfterAuthentication: "yes", sshconfig.StdinNull: "yes"},
	'g': {sshconfig.GatewayPorts: "yes"},
	'K': {sshconfig.GSSAPIAuthentication: "yes", sshconfig.GSSAPIDelegateCredentials: "yes"},
	'k': {sshconfig.GSSAPIDelegateCredentials: "no"},
	'N': {sshconfig.SessionType: "none", sshconfig.RequestTTY: "no"},
	'n': {sshconfig.StdinNull: "yes"},
	'q': {sshconfig.LogLevel: "QUIET"},
	's': {sshconfig.SessionType: "subsystem"},
	'T': {sshconfig.RequestTTY: "no"},
	'W': {sshconfig.SessionType: "none", sshconfig.RequestTTY: "no"},
	'X': {sshconfig.ForwardX11: "yes"},
	'x': {sshconfig.ForwardX11: "no"},
	'Y': {sshconfig.ForwardX11: "yes", sshconfig.ForwardX11Trusted: "yes"},
}

// ladders are the flags that go a step further each time they are given.
var ladders = map[byte]struct {
	keyword sshconfig.Keyword
	steps   []string
}{
	'M': {sshconfig.ControlMaster, []string{"yes", "ask"}},
	't': {sshconfig.RequestTTY, []string{"yes", "force"}},
	'v': {sshconfig.LogLevel, []string{"DEBUG", "DEBUG2", "DEBUG3"}},
}

// The arguments of forcing flags beat -o, and the last one wins. Those of
// ordered flags stand in line with -o, where the first wins.
var (
	forcing = map[byte]sshconfig.Keyword{
		'B': sshconfig.BindInterface, 'b': sshconfig.BindAddress, 'c': sshconfig.Ciphers, 'e': sshconfig.EscapeChar,
		'I': sshconfig.PKCS11Provider, 'm': sshconfig.MACs, 'S': sshconfig.ControlPath,
	}
	ordered    = map[byte]sshconfig.Keyword{'l': sshconfig.User, 'P': sshconfig.Tag, 'p': sshconfig.Port}
	forwarding = map[byte]sshconfig.Keyword{'D': sshconfig.DynamicForward, 'L': sshconfig.LocalForward, 'R': sshconfig.RemoteForward}
)

// A call is ssh's command line, understood.
type call struct {
	host, command       string
	configFile, logFile string
	stdioTo             *sshconfig.Endpoint // -W
	given               []byte              // the flags, in order
	forced              map[sshconfig.Keyword]string
	lines               []string
	warnings            []string
}

func (c *call) has(flag byte) bool { return slices.Contains(c.given, flag) }

// options returns the call as lines for -o.
func (c *call) options() []string {
	var lines []string
	for _, k := range slices.Sorted(maps.Keys(c.forced)) {
		lines = append(lines, sshconfig.Option(k, c.forced[k]))
	}
	return append(lines, c.lines...)
}

// parse reads flags, the destination, more flags, and then the command.
func parse(args []string) (*call, error) {
	c := &call{forced: map[sshconfig.Keyword]string{}}
	args, ended, err := c.parseFlags(args)
	switch {
	case err != nil || c.has('V') || c.has('Q'):
		return c, err
	case len(args) == 0:
		return c, errUsage
	}
	if err = c.parseDestination(args[0]); err != nil {
		return c, err
	}
	if args = args[1:]; !ended {
		args, _, err = c.parseFlags(args)
	}
	c.command = strings.Join(args, " ")
	if err == nil && c.has('s') && len(args) == 0 {
		err = fmt.Errorf("%w: -s needs the name of a subsystem", errUsage)
	}
	return c, err
}

// parseFlags works as getopt(3) does. It reports whether "--" ended the flags.
func (c *call) parseFlags(args []string) (rest []string, ended bool, err error) {
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		word := args[0][1:]
		if args = args[1:]; word == "-" {
			return args, true, nil
		}
		for word != "" {
			flag, argument := word[0], ""
			switch word = word[1:]; {
			case strings.IndexByte(plainFlags, flag) >= 0:
			case strings.IndexByte(argumentFlags, flag) < 0:
				return nil, false, fmt.Errorf("%w: unknown option -- %c", errUsage, flag)
			case word != "":
				argument, word = word, ""
			case len(args) > 0:
				argument, args = args[0], args[1:]
			default:
				return nil, false, fmt.Errorf("%w: option requires an argument -- %c", errUsage, flag)
			}
			if err := c.take(flag, argument); err != nil {
				return nil, false, fmt.Errorf("-%c: %w", flag, err)
			}
			c.given = append(c.given, flag)
		}
	}
	return args, false, nil
}

func (c *call) take(flag byte, argument string) error {
	switch {
	case flag == '1':
		return errors.New("version 1 of the protocol is no longer supported")
	case (flag == 'J' || flag == 'W') && c.has(flag):
		return errors.New("it can be given only once")
	case flag == 'F' && argument == "":
		return errors.New("it is empty")
	case flag == 'N' && c.has('s'), flag == 's' && (c.has('N') || c.has('W')):
		return errors.New("a subsystem needs a session")
	}
	maps.Copy(c.forced, switches[flag])
	if l, ok := ladders[flag]; ok {
		c.forced[l.keyword] = l.steps[min(slices.Index(l.steps, c.forced[l.keyword])+1, len(l.steps)-1)]
	}
	if k, ok := forcing[flag]; ok {
		c.forced[k] = argument
	}
	if k, ok := ordered[flag]; ok {
		c.lines = append(c.lines, sshconfig.Option(k, argument))
	}
	if k, ok := forwarding[flag]; ok {
		forward, err := sshconfig.ParseForward(k, argument)
		c.lines = append(c.lines, forward.Option())
		return err
	}
	switch flag {
	case 'E':
		c.logFile = argument
	case 'F':
		c.configFile = argument
	case 'i':
		c.addIdentity(argument)
	case 'J':
		return c.addJump(argument)
	case 'o':
		c.lines = append(c.lines, argument)
	case 'W':
		// The argument has the form of the listening end of -D.
		forward, err := sshconfig.ParseForward(sshconfig.DynamicForward, argument)
		if c.stdioTo = &forward.Listen; err != nil || !forward.Listen.HasHost && forward.Listen.Path == "" {
			return &net.AddrError{Err: "want HOST:PORT or a socket's path", Addr: argument}
		}
	}
	return nil
}

// addIdentity leaves out a file that is not there, so that the default keys are still tried.
func (c *call) addIdentity(path string) {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		path = filepath.Join(sshconfig.Home(), rest)
	}
	if _, err := os.Stat(path); err != nil && !strings.HasPrefix(path, "~") && !strings.HasPrefix(path, sshconfig.TokenScheme) {
		c.warnings = append(c.warnings, fmt.Sprintf("Warning: Identity file %s not accessible: %v.", path, errors.Unwrap(err)))
		return
	}
	c.lines = append(c.lines, sshconfig.Option(sshconfig.IdentityFile, path))
}

// addJump refuses where an earlier -o would silently win.
func (c *call) addJump(hosts string) error {
	for _, line := range c.lines {
		if line = strings.ToLower(strings.TrimSpace(line)); strings.HasPrefix(line, "proxycommand") || strings.HasPrefix(line, "proxyjump") {
			return errors.New("it cannot follow -o ProxyCommand or -o ProxyJump")
		}
	}
	c.lines = append(c.lines, sshconfig.Option(sshconfig.ProxyJump, hosts))
	return nil
}

// parseDestination takes a port only in a URI. Elsewhere a colon is part of the name, as in ssh.
func (c *call) parseDestination(text string) error {
	if !strings.HasPrefix(text, "ssh://") {
		at := strings.LastIndexByte(text, '@') + 1
		text = text[:at] + "[" + text[at:] + "]"
	}
	target, err := sshconfig.ParseTarget(text)
	if c.host = target.Host; target.User != "" {
		c.lines = append(c.lines, sshconfig.Option(sshconfig.User, target.User))
	}
	if target.Port != 0 {
		c.lines = append(c.lines, sshconfig.Option(sshconfig.Port, fmt.Sprint(target.Port)))
	}
	return err
}
