package sshure

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/sshconfig"
)

// The origins of settings that no file holds.
const (
	fromFlags     = "command line"
	fromProxyJump = "ProxyJump"
)

var fileAndLine = regexp.MustCompile(`^(.+):\d+$`)

// words names the host in an sshure command for the user to type. The bare name may
// lead to another server, so it comes with the flags that led to this one.
func (t *Target) words() string {
	s := t.Settings
	words := escape.Word(t.host.Name)
	name, _ := sshconfig.ParseTarget(t.host.Name)
	if t.given(sshconfig.User) && name.User != s.User {
		words += " -l " + escape.Word(s.User)
	}
	if t.given(sshconfig.Port) && name.Port != s.Port {
		words += " -p " + strconv.Itoa(s.Port)
	}
	if m := fileAndLine.FindStringSubmatch(t.host.Origin); m != nil && !t.jump {
		words += " --inventory " + escape.Word(m[1])
	}
	return words + t.routeFlags()
}

// sshWords is words for ssh, which knows neither inventories nor host:port.
func (t *Target) sshWords() string {
	s := t.Settings
	return escape.Word(s.User+"@"+cmp.Or(t.host.Address, t.query.Host)) + " -p " + strconv.Itoa(s.Port) + t.routeFlags()
}

func (t *Target) routeFlags() (flags string) {
	if t.given(sshconfig.ProxyJump) {
		var hops []string
		for _, jump := range t.Jumps {
			hops = append(hops, sshconfig.Target{User: jump.host.User, Host: jump.query.Host, Port: jump.host.Port}.String())
		}
		flags = " -J " + escape.Word(cmp.Or(strings.Join(hops, ","), "none"))
	}
	if t.configFile != "" {
		flags += " -F " + escape.Word(t.configFile)
	}
	return flags
}

func (t *Target) given(keyword sshconfig.Keyword) bool {
	from := t.Settings.Origin(keyword).File
	return from == fromFlags || from == fromProxyJump
}
