package sshure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/identity"
)

// DialContext connects from the host to a "tcp" or "unix" address. The connection
// has a CloseWrite method. A refusal is a [*NeedError].
func (c *Conn) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if c.info.Suspect {
		return nil, c.suspect()
	}
	conn, err := c.ssh.DialContext(ctx, network, address)
	var refused *ssh.OpenChannelError
	switch {
	case err == nil || ctx.Err() != nil:
		return conn, err
	case !errors.As(err, &refused):
		if c.broken() {
			err = fmt.Errorf("the link died, so %w", ErrUnknown)
		}
		return nil, fmt.Errorf("connecting to %s from %s: %w", address, c.target.host.Name, err)
	case network == "unix":
		return nil, &NeedError{c.diagnoseSocket(ctx, address, refused), err}
	case refused.Reason == ssh.Prohibited:
		return nil, &NeedError{forwardingProhibited(c.target.host.Name, address), err}
	}
	return nil, &NeedError{Diagnosis{
		Cause:   PortClosed,
		Certain: strings.Contains(refused.Message, "refused"),
		Message: fmt.Sprintf("the host cannot connect to %s: %s", address, quote(refused.Message)),
		Fix:     fmt.Sprintf("start the service on %s, or correct the address", address),
	}, err}
}

// Listen listens on a "tcp" or "unix" address on the host. ctx limits only the
// request. A refusal is a [*NeedError].
func (c *Conn) Listen(ctx context.Context, network, address string) (net.Listener, error) {
	if c.info.Suspect {
		return nil, c.suspect()
	}
	type result struct {
		listener net.Listener
		err      error
	}
	done := make(chan result)
	go func() {
		var r result
		if c.master != nil {
			r.listener, r.err = c.master.Listen(ctx, network, address)
		} else {
			r.listener, r.err = c.ssh.Listen(network, address)
		}
		select {
		case done <- r:
		case <-ctx.Done():
			if r.err == nil {
				_ = r.listener.Close()
			}
		}
	}()
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case r := <-done:
		if r.err == nil || !strings.Contains(r.err.Error(), "denied by peer") && c.master == nil {
			return r.listener, r.err
		}
		return nil, &NeedError{Diagnosis{
			Cause:   ForwardingProhibited,
			Message: "sshd will not listen on " + address + ": the address is in use or privileged, or forwarding is prohibited",
			Fix:     "pick a free address, or look at AllowTcpForwarding, AllowStreamLocalForwarding and PermitListen in the host's sshd_config",
		}, r.err}
	}
}

// DialAgent connects to the agent at socket on the host's behalf, for agent
// forwarding. The agent is told so, and applies its keys' destination limits. An
// empty socket means the agent that the login used.
func (c *Conn) DialAgent(ctx context.Context, socket string) (net.Conn, error) {
	if c.info.Suspect {
		return nil, c.suspect()
	}
	if c.binding == nil {
		return nil, errors.New("an agent cannot be forwarded over this connection")
	}
	binding := *c.binding
	binding.Forwarding = true
	return identity.DialAgent(ctx, cmp.Or(socket, identity.AgentPath(c.reached.Settings)), &binding)
}

func (c *Conn) suspect() error {
	return &NeedError{Diagnosis: Diagnosis{
		Cause: HostKeyChanged, Certain: true, Message: "nothing is forwarded through a host whose key has changed",
		Fix: c.target.replaceKeyFix(),
	}}
}
