// Package master logs in through the system's ssh, for what x/crypto cannot do.
// ssh runs as a ControlMaster over a route of ours, and x/crypto drives it through
// the control socket, so commands and dials work as on any other connection.
package master

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/identity"
	"github.com/sshure/sshure/internal/login"
	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/sshconfig"
)

// pipeScript is ssh's ProxyCommand and its askpass program.
//
//go:embed pipe.sh
var pipeScript []byte

const maxLog = 1 << 20

// Config says how to start a master.
type Config struct {
	Program string
	// Args are ssh's flags and destination.
	Args []string
	// Route is the connection to sshd. Start closes it on failure.
	Route io.ReadWriteCloser
	// Keys are offered before ssh's own, through an agent that stands in front of
	// the one at Agent. No private key is written to disk.
	Keys  []*identity.Identity
	Agent string
	// Probe holds keys that ssh asks about first, and gets no signature for.
	Probe []ssh.PublicKey
	// HostKey, if set, is the only host key accepted.
	HostKey ssh.PublicKey
	// Ask answers ssh's prompts.
	Ask func(prompt string) (string, error)
}

// A Master is a connection through a running ssh.
type Master struct {
	ssh.Conn
	Channels <-chan ssh.NewChannel
	Requests <-chan *ssh.Request
	// Wire is the control socket.
	Wire *login.Wire

	program, socket, dir string
	listeners            atomic.Int64
	// stop ends an ssh of our own. It does nothing to one of the user's.
	stop func()
}

// Start runs ssh and waits for its login. The log says how that went.
func Start(ctx context.Context, config Config) (_ *Master, _ Log, err error) {
	dir, err := os.MkdirTemp("", "sshure")
	if err != nil {
		return nil, "", errors.Join(err, config.Route.Close())
	}
	closePipes, err := serveRoute(dir, config.Route)
	if err != nil {
		return nil, "", errors.Join(err, config.Route.Close(), os.RemoveAll(dir))
	}
	// ssh ends when its route does, and so also when we die.
	stop := func() {
		_ = errors.Join(os.RemoveAll(dir), config.Route.Close())
		closePipes()
	}
	defer func() {
		if err != nil {
			stop()
		}
	}()
	starting, finish := context.WithCancel(ctx)
	defer finish()
	args, err := prepare(starting, dir, config)
	if err != nil {
		return nil, "", err
	}
	logFile, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return nil, "", err
	}
	defer logFile.Close()

	cmd := exec.CommandContext(ctx, config.Program, append(args, config.Args...)...)
	cmd.Env = append(os.Environ(), "SSH_ASKPASS="+filepath.Join(dir, "pipe"), "SSH_ASKPASS_REQUIRE=force", "SSHURE_PIPES="+dir)
	cmd.Stderr = logFile
	// Its own session keeps it from the terminal and from Ctrl-C.
	cmd.SysProcAttr = ownSession()
	err = cmd.Run()
	text, _ := io.ReadAll(io.NewSectionReader(logFile, 0, maxLog))
	if err != nil {
		return nil, Log(text), err
	}
	m, err := connect(ctx, config.Program, filepath.Join(dir, "s"))
	if err != nil {
		return nil, Log(text), err
	}
	m.dir, m.stop = dir, stop
	return m, Log(text), nil
}

// prepare lays out dir and returns the flags that make ssh use it.
func prepare(ctx context.Context, dir string, config Config) ([]string, error) {
	if err := os.WriteFile(filepath.Join(dir, "pipe"), pipeScript, 0o700); err != nil {
		return nil, err
	}
	if err := servePrompts(ctx, dir, config.Ask); err != nil {
		return nil, err
	}
	token := func(name string) string { return strings.ReplaceAll(filepath.Join(dir, name), "%", "%%") }
	options := []string{
		`ProxyCommand=/bin/sh -c 'exec /bin/sh "$SSHURE_PIPES/pipe"'`, "ProxyUseFdpass=no",
		"ControlMaster=yes", "ControlPersist=10", sshconfig.Option(sshconfig.ControlPath, token("s")),
		"LogLevel=DEBUG1", "FingerprintHash=sha256", "ClearAllForwardings=yes", "PermitLocalCommand=no",
		"RemoteCommand=none", "RequestTTY=no", "Tunnel=no",
	}
	if config.HostKey != nil {
		line := append([]byte("* "), ssh.MarshalAuthorizedKey(pubkey.Plain(config.HostKey))...)
		if err := os.WriteFile(filepath.Join(dir, "known"), line, 0o600); err != nil {
			return nil, err
		}
		options = append(options, sshconfig.Option(sshconfig.UserKnownHostsFile, token("known")), "GlobalKnownHostsFile=/dev/null",
			"StrictHostKeyChecking=yes", "UpdateHostKeys=no", "VerifyHostKeyDNS=no")
	}
	named := slices.Clone(config.Probe)
	for _, id := range config.Keys {
		named = append(named, id.Key)
	}
	for i, key := range named {
		name := fmt.Sprintf("key%d.pub", i)
		if err := os.WriteFile(filepath.Join(dir, name), ssh.MarshalAuthorizedKey(key), 0o600); err != nil {
			return nil, err
		}
		options = append(options, sshconfig.Option(sshconfig.IdentityFile, token(name)))
	}
	if len(named) > 0 {
		if err := serveAgent(ctx, filepath.Join(dir, "a"), config); err != nil {
			return nil, err
		}
		options = append(options, sshconfig.Option(sshconfig.IdentityAgent, token("a")))
	}
	args := []string{"-N", "-f"}
	for _, option := range options {
		args = append(args, "-o", option)
	}
	return args, nil
}

// Join uses a master that the user already has at socket, and leaves it running.
func Join(ctx context.Context, program, socket string) (*Master, error) {
	m, err := connect(ctx, program, socket)
	if err != nil {
		return nil, err
	}
	if m.dir, err = os.MkdirTemp("", "sshure"); err != nil {
		return nil, errors.Join(err, m.Conn.Close())
	}
	m.stop = func() { _ = os.RemoveAll(m.dir) }
	return m, nil
}

func connect(ctx context.Context, program, socket string) (*Master, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	m := &Master{Wire: login.Watch(conn), program: program, socket: socket}
	m.Wire.Opening()
	if m.Conn, m.Channels, m.Requests, err = ssh.NewControlClientConn(m.Wire); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return m, nil
}

// SendRequest refuses every global request without sending it: a master drops
// the client that sends one it doesn't expect.
func (*Master) SendRequest(string, bool, []byte) (bool, []byte, error) { return false, nil, nil }

// Close ends the connection.
func (m *Master) Close() error {
	defer m.stop()
	return m.Conn.Close()
}
