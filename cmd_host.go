package sshure

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/sshure/sshure/internal/remote"
)

// shellState is what a connection's commands share.
type shellState struct {
	once sync.Once
	host *remote.Host
}

func (c *Conn) remote() *remote.Host {
	c.shell.once.Do(func() {
		// Dropbear hangs up on a command of more than 9000 bytes, and Linux passes
		// no argument of more than 128 KiB.
		limit := 8000
		if strings.Contains(c.Info().ServerVersion, "OpenSSH") {
			limit = 64000
		}
		// tinysshd and Dropbear send the status after the output, and their sessions
		// may be on logins of their own.
		broken := c.broken
		if version := c.Info().ServerVersion; strings.Contains(version, "tinyssh") || strings.Contains(version, "dropbear") {
			broken = func() bool { return false }
		}
		c.shell.host = &remote.Host{
			Open:     c.OpenSession,
			Broken:   broken,
			Password: c.sudoPassword,
			Spare:    c.spare,
			Timeout:  c.client.loginTimeout(),
			Root:     c.Target().Settings.User == "root",
			Limit:    limit,
		}
	})
	return c.shell.host
}

func (c *Conn) spare(ctx context.Context) (*remote.Host, io.Closer, error) {
	if c.Info().Interactive {
		return nil, nil, errors.New("another login would need a prompt")
	}
	conn, err := c.client.LoginTarget(ctx, c.sameRoute())
	if err != nil {
		return nil, nil, err
	}
	return conn.remote(), conn, nil
}
