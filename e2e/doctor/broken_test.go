//go:build unix

package doctor_test

import (
	"io"
	"net"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"unicode"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

// nasty would retitle and clear a terminal, and overwrite its line.
const nasty = "\x1b]0;owned\a\x1b[2J\r✓ fine \u009b\u202e"

// A broken server misbehaves at one stage, and is sound up to there.
type broken struct {
	raw     func(net.Conn)          // in place of SSH
	config  func(*ssh.ServerConfig) // before the login
	channel func(ssh.NewChannel)    // after it
}

func flood(w io.Writer, text string) {
	for block := []byte(strings.Repeat(text, 1024)); ; {
		if _, err := w.Write(block); err != nil {
			return
		}
	}
}

// session agrees to every request, and calls run for a command or a subsystem.
func session(run func(ssh.Channel, *ssh.Request)) func(ssh.NewChannel) {
	return func(open ssh.NewChannel) {
		channel, requests, err := open.Accept()
		if err != nil {
			return
		}
		for request := range requests {
			_ = request.Reply(true, nil)
			if request.Type == "exec" || request.Type == "subsystem" {
				go run(channel, request)
			}
		}
	}
}

func brokenServers(over <-chan struct{}) map[string]broken {
	return map[string]broken{
		"endless-greeting": {raw: func(c net.Conn) { flood(c, nasty+"\n") }},
		"endless-line":     {raw: func(c net.Conn) { flood(c, "SSH-2.0-"+nasty) }},
		"endless-garbage":  {raw: func(c net.Conn) { _, _ = io.WriteString(c, "SSH-2.0-"+nasty+"\r\n"); flood(c, "\xff") }},
		"silent":           {raw: func(c net.Conn) { _, _ = io.Copy(io.Discard, c) }},
		"silent-in-kex":    {raw: func(c net.Conn) { _, _ = io.WriteString(c, "SSH-2.0-x\r\n"); _, _ = io.Copy(io.Discard, c) }},
		"silent-in-auth": {config: func(c *ssh.ServerConfig) {
			c.PublicKeyCallback = func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) { <-over; return nil, io.EOF }
		}},
		"endless-banners": {config: func(c *ssh.ServerConfig) {
			c.PreAuthConnCallback = func(conn ssh.ServerPreAuthConn) {
				for conn.SendAuthBanner(strings.Repeat(nasty, 500)) == nil {
				}
			}
		}},
		"endless-prompts": {config: func(c *ssh.ServerConfig) {
			c.PublicKeyCallback, c.KeyboardInteractiveCallback = nil, prompts("Password: "+nasty)
		}},
		"endless-rounds":  {config: func(c *ssh.ServerConfig) { c.PublicKeyCallback, c.KeyboardInteractiveCallback = nil, prompts() }},
		"nasty-algorithm": {config: func(c *ssh.ServerConfig) { c.Ciphers = []string{ssh.InsecureCipherRC4} }},
		"silent-at-open":  {channel: func(ssh.NewChannel) {}},
		"nasty-refusal":   {channel: func(open ssh.NewChannel) { _ = open.Reject(ssh.Prohibited, strings.Repeat(nasty, 2000)) }},
		"silent-at-exec":  {channel: session(func(ssh.Channel, *ssh.Request) {})},
		"endless-stdout":  {channel: session(func(c ssh.Channel, _ *ssh.Request) { flood(c, nasty) })},
		"endless-stderr":  {channel: session(func(c ssh.Channel, _ *ssh.Request) { flood(c.Stderr(), nasty) })},
	}
}

func prompts(questions ...string) func(ssh.ConnMetadata, ssh.KeyboardInteractiveChallenge) (*ssh.Permissions, error) {
	return func(_ ssh.ConnMetadata, ask ssh.KeyboardInteractiveChallenge) (*ssh.Permissions, error) {
		for {
			if _, err := ask(nasty, nasty, questions, make([]bool, len(questions))); err != nil {
				return nil, err
			}
		}
	}
}

func (b broken) serve(conn net.Conn, key ssh.Signer) {
	if b.raw != nil {
		b.raw(conn)
		return
	}
	config := &ssh.ServerConfig{
		BannerCallback:    func(ssh.ConnMetadata) string { return nasty },
		PublicKeyCallback: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) { return nil, nil },
	}
	config.AddHostKey(key)
	if b.config != nil {
		b.config(config)
	}
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for open := range channels {
		go b.channel(open)
	}
}

// The test's own deadline catches a run that never ends.
func TestBrokenServersFailCleanly(t *testing.T) {
	t.Parallel()
	home, key := sshuretest.NewHome(t), sshuretest.NewKey(t, sshuretest.Ed25519)
	home.Setenv("SSHURE_PASSWORD", password)
	var names []string
	for name, b := range brokenServers(t.Context().Done()) {
		port := serve(t, func(conn net.Conn) { b.serve(conn, key) })
		home.Add(name, sshuretest.Endpoint{Port: port, HostKey: key.PublicKey(), User: "alice", Key: key})
		names = append(names, name)
	}
	// These start our commands, whose printf then never returns.
	for name, body := range map[string]string{"endless-answer": "yes", "silent-answer": "sleep 600"} {
		home.Add(name, sshuretest.NewSSHD(t, sshuretest.Config{Setup: "ln -sf bash /bin/sh", Lines: []string{`SetEnv "BASH_FUNC_printf%%=() { exec ` + body + `; }"`}}))
		names = append(names, name)
	}

	var wg sync.WaitGroup
	for _, flag := range []string{"-v", "--json"} {
		cmd := testbin.Command(t, home, "doctor", append([]string{flag, "--timeout", "3s"}, names...)...)
		wg.Go(func() {
			result := sshuretest.Run(t, cmd)
			t.Logf("%.20000s", result.Stdout)
			output := result.Stdout + result.Stderr
			if result.Code != 1 || len(output) > 8<<20 || strings.Contains(output, password) || strings.Contains(output, "goroutine") {
				t.Errorf("%s: exit status %d, %d bytes: %.3000s", flag, result.Code, len(output), output)
			}
			if i := strings.IndexFunc(output, func(r rune) bool { return r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) }); i >= 0 {
				t.Errorf("%s: a control character got through: %q", flag, output[max(0, i-200):i+1])
			}
			if kib := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss; runtime.GOOS == "linux" && kib > 1<<20 {
				t.Errorf("%s: used %d MiB", flag, kib>>10)
			}
			if flag != "--json" {
				return
			}
			lines := testbin.Decode[testbin.Line](t, result)
			for _, line := range lines {
				if line.Status == "ok" || line.Message == "" || len(line.Message) > 4096 {
					t.Errorf("%s is %s: %.500s", line.Host, line.Status, line.Message)
				}
			}
			if len(lines) != len(names) {
				t.Errorf("%d lines for %d hosts", len(lines), len(names))
			}
		})
	}
	wg.Wait()
}
