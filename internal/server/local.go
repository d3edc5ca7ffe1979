package server

import (
	"context"
	"io"
	"net"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
)

// local serves a login on this machine, in the account's folder.
type local struct {
	net.Dialer
	account Account
	env     []string
}

// Listen binds TCP ports to loopback whatever the client asks, as sshd does by default.
func (*local) Listen(_ context.Context, network, addr string) (net.Listener, error) {
	if _, port, err := net.SplitHostPort(addr); err == nil && network == "tcp" {
		addr = net.JoinHostPort("127.0.0.1", port)
	}
	return net.Listen(network, addr)
}

func (l *local) Session(ctx context.Context, offer ssh.NewChannel) {
	channel, requests, err := offer.Accept()
	if err != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()

	started := false
	for request := range requests {
		job := l.job(request)
		ok := job != nil && !started
		_ = request.Reply(ok, nil)
		if !ok {
			continue
		}
		started = true
		running.Go(func() {
			defer channel.Close()
			status := job(ctx, channel)
			_ = channel.CloseWrite()
			_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{status}))
		})
	}
}

// job returns the work that a request starts, or nil. The work returns its exit status.
func (l *local) job(request *ssh.Request) func(context.Context, ssh.Channel) uint32 {
	var payload struct{ Text string }
	valid := ssh.Unmarshal(request.Payload, &payload) == nil
	switch {
	case request.Type == "shell":
		return func(ctx context.Context, channel ssh.Channel) uint32 { return l.sh(ctx, channel) }
	case request.Type == "exec" && valid:
		return func(ctx context.Context, channel ssh.Channel) uint32 { return l.sh(ctx, channel, "-c", payload.Text) }
	case request.Type == "subsystem" && valid && payload.Text == "sftp":
		return l.sftp
	}
	return nil
}

func (l *local) sh(ctx context.Context, channel ssh.Channel, args ...string) uint32 {
	cmd := exec.CommandContext(ctx, "sh", args...)
	cmd.Dir = l.account.Home
	cmd.Env = append([]string{
		"HOME=" + l.account.Home, "USER=" + l.account.Name, "LOGNAME=" + l.account.Name,
		"SHELL=" + cmd.Path, "PATH=" + os.Getenv("PATH"),
	}, l.env...)
	cmd.Stdout, cmd.Stderr = channel, channel.Stderr()
	cmd.WaitDelay = time.Minute
	ownGroup(cmd)

	// With cmd.Stdin set, Wait would wait for input that the client need never end.
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		_, _ = io.WriteString(channel.Stderr(), err.Error()+"\n")
		return 127
	}
	go func() {
		_, _ = io.Copy(stdin, channel)
		stdin.Close()
	}()
	_ = cmd.Wait()
	return uint32(uint8(cmd.ProcessState.ExitCode()))
}

func (l *local) sftp(_ context.Context, channel ssh.Channel) uint32 {
	server, err := sftp.NewServer(channel, sftp.WithServerWorkingDirectory(l.account.Home))
	if err != nil || server.Serve() != nil {
		return 1
	}
	return 0
}
