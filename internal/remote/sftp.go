package remote

import (
	"context"
	"io"

	"golang.org/x/crypto/ssh"
)

// StartSFTP starts the server's SFTP subsystem on a session from open, which is
// closed when ctx ends. The error is [ErrRejected] if the server has none.
func StartSFTP(ctx context.Context, open func(context.Context) (ssh.Channel, <-chan *ssh.Request, error)) (ssh.Channel, error) {
	channel, requests, err := open(ctx)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = channel.Close() })
	go ssh.DiscardRequests(requests)
	go io.Copy(io.Discard, channel.Stderr()) //nolint:errcheck // unread, it would use up the window
	ok, err := channel.SendRequest("subsystem", true, ssh.Marshal(struct{ Name string }{"sftp"}))
	if err == nil && !ok {
		err = ErrRejected
	}
	return channel, err
}
