package sshcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/identity"
	"github.com/sshure/sshure/internal/splice"
	"github.com/sshure/sshure/sshconfig"
	"github.com/sshure/sshure/tunnel"
)

func (s *session) openForwards(ctx context.Context) error {
	forwards := s.settings.Forwards()
	strict := s.settings.Bool(sshconfig.ExitOnForwardFailure)
	if s.call.stdioTo != nil && !s.settings.IsSet(sshconfig.ClearAllForwardings) {
		return nil // -W turns ClearAllForwardings on, unless it is set.
	}
	if s.conn.Info().Suspect && len(forwards) > 0 {
		err := errors.New("port forwarding is disabled, since the host's key has changed")
		if strict {
			return err
		}
		s.log.printf(levelError, "Warning: %v", err)
		return nil
	}
	for _, f := range forwards {
		listener, err := tunnel.Listen(ctx, s.conn, f, func(err error) { s.log.printf(levelInfo, "%v", err) })
		if err != nil {
			err = forwardFailure(f, err)
			if strict {
				return err
			}
			s.log.printf(levelError, "Warning: %v", err)
			continue
		}
		s.listeners = append(s.listeners, listener)
		if f.Listen.Port == 0 && f.Listen.Path == "" {
			s.log.printf(levelInfo, "Allocated port %d for remote forward to %s", listener.Forward().Listen.Port, describeTarget(f))
		}
	}
	return nil
}

func forwardFailure(f sshconfig.Forward, err error) error {
	side, place := "local", fmt.Sprint("port ", f.Listen.Port)
	if f.Kind == sshconfig.RemoteForward {
		side = "remote"
	}
	if f.Listen.Path != "" {
		place = "path " + f.Listen.Path
	}
	return fmt.Errorf("%s port forwarding failed for listen %s: %w", side, place, err)
}

func describeTarget(f sshconfig.Forward) string {
	if f.Target == (sshconfig.Endpoint{}) {
		return "socks:0"
	}
	return tunnel.Address(f.Target)
}

// drainForwards lets forwarded connections outlive the command, as ssh does.
func (s *session) drainForwards() {
	drained := make(chan struct{})
	go func() {
		for _, listener := range s.listeners {
			listener.Drain()
		}
		close(drained)
	}()
	select {
	case <-drained:
	case <-s.conn.Done():
	}
}

func (s *session) closeForwards() {
	for _, listener := range s.listeners {
		_ = listener.Close()
	}
}

// forwardStdio serves -W. It ends with the far side's output, since nothing can interrupt a read of stdin.
func (s *session) forwardStdio(ctx context.Context) error {
	network := "tcp"
	if s.call.stdioTo.Path != "" {
		network = "unix"
	}
	far, err := s.conn.DialContext(ctx, network, tunnel.Address(*s.call.stdioTo))
	if err != nil {
		return fmt.Errorf("stdio forwarding failed: %w", err)
	}
	defer far.Close()
	s.parent.release(false)
	go func() {
		_, _ = io.Copy(far, patient{os.Stdin})
		if half, ok := far.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	}()
	_, _ = io.Copy(patient{os.Stdout}, far)
	if s.conn.Broken() {
		return s.lost()
	}
	return nil
}

// forwardAgent lets the host use our agent, if the settings say so.
func (s *session) forwardAgent(ctx context.Context, channel ssh.Channel) {
	path := s.settings.Get(sshconfig.ForwardAgent)
	switch name, isVariable := strings.CutPrefix(path, "$"); {
	case path == "no":
		return
	case s.conn.Info().Suspect:
		s.log.printf(levelError, "Agent forwarding is disabled, since the host's key has changed.")
		return
	case path == "yes":
		path = identity.AgentPath(s.settings)
	case isVariable:
		path = os.Getenv(name)
	}
	// Scripts on the host take SSH_AUTH_SOCK for a sign that there is an agent.
	agent, err := identity.DialAgent(ctx, path, nil)
	if err != nil {
		return
	}
	_ = agent.Close()
	opens := s.conn.SSH().HandleChannelOpen("auth-agent@openssh.com")
	go func() {
		for open := range opens {
			go s.serveAgent(ctx, path, open)
		}
	}()
	_, _ = channel.SendRequest("auth-agent-req@openssh.com", false, nil)
}

func (s *session) serveAgent(ctx context.Context, path string, open ssh.NewChannel) {
	agent, err := s.conn.DialAgent(ctx, path)
	if err != nil {
		_ = open.Reject(ssh.ConnectionFailed, "no agent")
		return
	}
	channel, requests, err := open.Accept()
	if err != nil {
		_ = agent.Close()
		return
	}
	splice.Channel(channel, requests, agent)
}
