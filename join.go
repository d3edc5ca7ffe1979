package sshure

import (
	"context"
	"errors"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/master"
	"github.com/sshure/sshure/sshconfig"
)

// loginOrJoin falls back on a ControlMaster that the user has open, through which
// ssh gets in with no credential at all. It asks nothing while there is one.
func (c *Client) loginOrJoin(ctx context.Context, t *Target) (*link, error) {
	socket := t.Settings.Get(sshconfig.ControlPath)
	if socket == "" || t.host.OnlyKey != nil || t.host.HostKey != nil {
		return c.login(ctx, t)
	}
	joining, cancel := context.WithTimeout(ctx, c.loginTimeout())
	defer cancel()
	m, err := master.Join(joining, systemSSH(), socket)
	if err != nil {
		return c.login(ctx, t)
	}
	quiet := *t
	quiet.quiet = true
	l, err := c.login(ctx, &quiet)
	var failure *LoginError
	if !errors.As(err, &failure) || ctx.Err() != nil {
		_ = m.Close()
		return l, err
	}
	reason := "a ControlMaster is open at " + socket
	traceOf(ctx).SystemSSH(t.host.Name, reason)
	return c.adopt(&link{reached: t, master: m, wire: m.Wire, ssh: ssh.NewClient(m, m.Channels, m.Requests), info: Info{
		SystemSSH: reason, Interactive: true,
		Warnings: []string{"only the open ControlMaster gets in unaided; a new login fails: " + failure.Message},
	}})
}
