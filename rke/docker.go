package rke

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"
	"github.com/moby/moby/client/pkg/versions"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/escape"
)

const (
	cleanUpTimeout = 30 * time.Second
	maxLog         = 16 << 10
)

// docker is the daemon of a node.
type docker struct{ *client.Client }

// dialDocker reaches the daemon as RKE does, through a forward to its socket.
func dialDocker(ctx context.Context, conn *sshure.Conn, socket string) (docker, error) {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return conn.DialContext(ctx, "unix", socket) }
	options := []client.Opt{client.WithHost("unix://" + socket), client.WithDialContext(dial)}
	c, err := client.New(options...)
	if err != nil {
		return docker{}, err
	}
	ping, err := c.Ping(ctx, client.PingOptions{NegotiateAPIVersion: true})
	if err == nil {
		return docker{c}, nil
	}
	c.Close()
	// The client does not negotiate with a Docker before 19.03, which RKE runs on
	// and which has all that we use.
	if ping.APIVersion != "" && versions.LessThan(ping.APIVersion, client.MinAPIVersion) {
		c, err = client.New(append(options, client.WithAPIVersion(ping.APIVersion))...)
		return docker{c}, err
	}
	// Docker's client has replaced our diagnosis of the socket with its own advice.
	return docker{}, cmp.Or(touch(ctx, conn, socket), fmt.Errorf("asking Docker at %s: %w", socket, err))
}

func touch(ctx context.Context, conn *sshure.Conn, socket string) error {
	stream, err := conn.DialContext(ctx, "unix", socket)
	if err == nil {
		stream.Close()
	}
	return err
}

// remove removes a container, even after ctx has ended.
func (d docker) remove(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	_, err := d.ContainerRemove(ctx, id, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
	return err
}

// run starts a container and waits for it to succeed.
func (d docker) run(ctx context.Context, id string) error {
	if _, err := d.ContainerStart(ctx, id, client.ContainerStartOptions{}); err != nil {
		return err
	}
	wait := d.ContainerWait(ctx, id, client.ContainerWaitOptions{})
	select {
	case err := <-wait.Error:
		return errors.Join(context.Cause(ctx), err)
	case result := <-wait.Result:
		if result.Error != nil {
			return errors.New(escape.Line(result.Error.Message))
		}
		if result.StatusCode != 0 {
			return fmt.Errorf("exit status %d: %s", result.StatusCode, d.lastWords(ctx, id))
		}
		return nil
	}
}

func (d docker) lastWords(ctx context.Context, id string) string {
	logs, err := d.ContainerLogs(ctx, id, client.ContainerLogsOptions{ShowStdout: true, ShowStderr: true, Tail: "3"})
	if err != nil {
		return "its log cannot be read: " + escape.Line(err.Error())
	}
	defer logs.Close()
	var text bytes.Buffer
	_, _ = stdcopy.StdCopy(&text, &text, io.LimitReader(logs, maxLog)) // What came is worth showing.
	return escape.Text(strings.TrimSpace(text.String()))
}
