package sshcmd

import (
	"context"
	"fmt"
	"net"
	"os"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/master"
	"github.com/sshure/sshure/sshconfig"
)

// handOver lets the system's ssh take the call, with the same arguments.
func handOver(reason string, args []string, log *logger) (int, error) {
	path, err := master.Find()
	if err != nil {
		return 0, fmt.Errorf("%s needs OpenSSH's ssh: %w", reason, err)
	}
	log.printf(levelDebug, "handing over to %s for %s", path, reason)
	return become(path, args)
}

// reasonToHandOver names the setting that we cannot serve, or returns "".
func (cmd Command) reasonToHandOver(ctx context.Context, s *session, target *sshure.Target) string {
	set := s.settings
	sharing, socket := set.Get(sshconfig.ControlMaster), set.Get(sshconfig.ControlPath)
	terminal, _ := s.wantsTerminal()
	for _, need := range []struct {
		keyword sshconfig.Keyword
		holds   bool
	}{
		{sshconfig.ControlPath, socket != "" && answers(socket)},
		{sshconfig.ControlMaster, socket != "" && (sharing == "yes" || sharing == "ask")},
		{sshconfig.ForwardX11, set.Bool(sshconfig.ForwardX11) && os.Getenv("DISPLAY") != ""},
		{sshconfig.Tunnel, set.Bool(sshconfig.Tunnel)},
		{sshconfig.ChannelTimeout, set.Bool(sshconfig.ChannelTimeout)},
		{sshconfig.ForkAfterAuthentication, set.Bool(sshconfig.ForkAfterAuthentication) && !canBackground},
		{sshconfig.ProxyCommand, set.Get(sshconfig.ProxyCommand) == "-"},
		{sshconfig.EnableEscapeCommandline, terminal && set.Bool(sshconfig.EnableEscapeCommandline)},
		{sshconfig.ObscureKeystrokeTiming, terminal && set.Bool(sshconfig.ObscureKeystrokeTiming) && set.IsSet(sshconfig.ObscureKeystrokeTiming)},
	} {
		if need.holds {
			return string(need.keyword)
		}
	}
	// A session can do without these, so they must not cost the login.
	var wish string
	switch {
	case s.call.has('C'):
		wish = "-C"
	case socket != "" && sharing != "no":
		wish = string(sshconfig.ControlMaster)
	case set.Get(sshconfig.UpdateHostKeys) == "ask": // Resolve leaves it only where ssh would ask.
		wish = string(sshconfig.UpdateHostKeys)
	case set.RekeyTime() > 0:
		wish = string(sshconfig.RekeyLimit)
	}
	if wish == "" || cmd.knowsMoreThanSSH(ctx, target) {
		return ""
	}
	if _, err := master.Find(); err != nil {
		return ""
	}
	return wish
}

// answers tells a master that is open from a socket that one has left behind.
func answers(socket string) bool {
	conn, err := net.Dial("unix", socket)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

// knowsMoreThanSSH reports whether the login may rest on a password, a managed
// key or a saved route, which the system's ssh would not be given.
func (cmd Command) knowsMoreThanSSH(ctx context.Context, target *sshure.Target) bool {
	state, err := cmd.Client.State()
	if err != nil {
		return cmd.Password != ""
	}
	for _, hop := range append([]*sshure.Target{target}, target.Jumps...) {
		if access, err := state.Lookup(ctx, hop.Ref); err != nil || len(access.Keys)+len(access.Routes) > 0 {
			return true
		}
	}
	return cmd.Password != ""
}
