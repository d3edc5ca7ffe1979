package sshcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/term"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/hostkey"
	"github.com/sshure/sshure/internal/identity"
	"github.com/sshure/sshure/internal/login"
	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/internal/remote"
	"github.com/sshure/sshure/sshconfig"
	"github.com/sshure/sshure/tunnel"
)

// A session is one call, from the login on.
type session struct {
	call      *call
	settings  *sshconfig.Settings
	log       *logger
	parent    *parent // set in the process that -f leaves behind
	conn      *sshure.Conn
	listeners []*tunnel.Listener
}

// serve does the work that the call asks for, and returns the exit status.
func (s *session) serve(ctx context.Context) (int, error) {
	s.warn()
	if limit := s.settings.RekeyTime(); limit > 0 && s.conn.Info().SystemSSH == "" {
		defer time.AfterFunc(limit, func() {
			s.log.printf(levelError, "Warning: the time in RekeyLimit is up, but sshure renews keys by volume alone.")
		}).Stop()
	}
	defer s.closeForwards()
	if err := s.openForwards(ctx); err != nil {
		return 0, err
	}
	s.runLocalCommand(ctx)
	switch {
	case s.call.stdioTo != nil:
		return 0, s.forwardStdio(ctx)
	case s.settings.Get(sshconfig.SessionType) == "none":
		s.parent.release(true)
		<-s.conn.Done()
		return 0, s.lost()
	}
	s.parent.release(false)
	status, err := s.runRemote(ctx)
	if err == nil {
		s.drainForwards()
	}
	return status, err
}

// warn shows unasked only what ssh would, since callers take stderr for the command's.
func (s *session) warn() {
	info, at := s.conn.Info(), levelVerbose
	if info.HostKeyAdded {
		kind, _, _ := strings.Cut(identity.Describe(pubkey.Plain(info.HostKey), ""), " ")
		s.log.printf(levelInfo, "Warning: Permanently added '%s' (%s) to the list of known hosts.", info.HostKeyName, kind)
	}
	if info.Suspect {
		at = levelError
		s.log.printf(at, "%s", keyChanged)
	}
	for _, warning := range info.Warnings {
		at := at
		if strings.Contains(warning, hostkey.NotRecorded) {
			at = min(at, levelInfo)
		}
		s.log.printf(at, "Warning: %s", warning)
	}
}

// lost says why the connection has ended, in the words of ssh's that scripts look for.
//
//nolint:staticcheck // They are sentences.
func (s *session) lost() error {
	host, err := s.settings.HostName, s.conn.SSH().Wait()
	switch reason := login.DisconnectReason(err); {
	case reason != "":
		return fmt.Errorf("Received disconnect from %s: %s", host, reason)
	case errors.Is(err, login.ErrSilent):
		return fmt.Errorf("Timeout, server %s not responding.", host)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.As(err, new(*net.OpError)):
		return fmt.Errorf("Connection to %s closed by remote host.", host)
	}
	return fmt.Errorf("Connection to %s broke: %w", host, err)
}

func (s *session) hostIsOpenSSH() bool {
	return strings.Contains(s.conn.Info().ServerVersion, "OpenSSH")
}

func (s *session) command() string {
	return cmp.Or(s.call.command, s.settings.Get(sshconfig.RemoteCommand))
}

func (s *session) runLocalCommand(ctx context.Context) {
	command := s.settings.Get(sshconfig.LocalCommand)
	if command == "" || !s.settings.Bool(sshconfig.PermitLocalCommand) {
		return
	}
	local := sshconfig.ShellCommand(ctx, command)
	local.Stdin, local.Stdout, local.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := local.Run(); err != nil {
		s.log.printf(levelDebug, "LocalCommand: %v", err)
	}
}

// runRemote runs the command, shell or subsystem to its end.
func (s *session) runRemote(ctx context.Context) (int, error) {
	channel, requests, err := s.conn.SSH().OpenChannel("session", nil)
	if err != nil && s.conn.Broken() {
		return 0, s.lost()
	} else if err != nil {
		return 0, fmt.Errorf("the host refused a session: %w", err)
	}
	defer channel.Close()
	exited := make(chan int, 1)
	go func() { exited <- s.exitStatus(requests) }()

	var input io.Reader = patient{os.Stdin}
	if s.settings.Bool(sshconfig.StdinNull) {
		input = strings.NewReader("")
	}
	s.forwardAgent(ctx, channel)
	t, err := s.openTerminal(channel)
	if err != nil {
		return 0, err
	}
	if t != nil {
		defer t.close()
		input = t.withEscapes(input)
	}
	remote.Offer(channel, s.settings.Environment(os.Environ()))

	var output sync.WaitGroup
	output.Go(func() { s.copyOutput(channel) })
	output.Go(func() {
		_, _ = io.Copy(patient{os.Stderr}, channel.Stderr())
		_, _ = io.Copy(io.Discard, channel.Stderr())
	})
	if err := s.start(channel); err != nil {
		return 0, err
	}
	go func() {
		if t != nil && s.settings.Bool(sshconfig.ObscureKeystrokeTiming) && s.hostIsOpenSSH() && term.IsTerminal(stdin()) {
			obscureKeystrokes(channel, input)
		} else {
			_, _ = io.Copy(channel, input)
		}
		_ = channel.CloseWrite()
	}()
	drained := make(chan struct{})
	go func() { output.Wait(); close(drained) }()
	select {
	case <-drained:
	case <-ctx.Done(): // Whoever reads our output may have stopped.
	}

	switch status := <-exited; {
	case status >= 0:
		return status, nil
	case t != nil && t.hungUp.Load():
		return failed, nil
	}
	select {
	case <-s.conn.Done():
		return 0, s.lost()
	case <-time.After(time.Second): // The host has closed the session and given no status.
		return failed, nil
	}
}

// exitStatus answers a channel's requests until it closes. It returns -1 if the
// link died first.
func (s *session) exitStatus(requests <-chan *ssh.Request) int {
	status := -1
	for request := range requests {
		if exit, ok := remote.ExitOf(request); ok {
			// Windows hosts have wider codes, whose last byte must not read as success.
			if status = exit.Code & 0xff; status == 0 && exit.Code != 0 {
				status = failed
			}
		}
		_ = request.Reply(false, nil)
	}
	// OpenSSH may send the status before the last output, and unlike other servers it never hangs up first.
	if s.conn.Broken() && s.hostIsOpenSSH() {
		return -1
	}
	return status
}

func (s *session) start(channel ssh.Channel) error {
	kind, payload := "shell", []byte(nil)
	if command := s.command(); command != "" {
		kind, payload = "exec", ssh.Marshal(struct{ Command string }{command})
		if s.settings.Get(sshconfig.SessionType) == "subsystem" {
			kind = "subsystem"
		}
	}
	if ok, err := channel.SendRequest(kind, true, payload); !ok && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s request failed on channel 0", kind)
	}
	return nil
}

// copyOutput passes on the command's stdout and its end. If nobody reads it any
// more, OpenSSH's sshd can be told, and the command then gets its SIGPIPE.
func (s *session) copyOutput(channel ssh.Channel) {
	_, err := io.CopyBuffer(patient{os.Stdout}, channel, make([]byte, 256<<10))
	_ = os.Stdout.Close()
	if err != nil && s.hostIsOpenSSH() {
		_, _ = channel.SendRequest("eow@openssh.com", false, nil)
	} else if err != nil {
		_ = channel.Close()
	}
	_, _ = io.Copy(io.Discard, channel)
}
