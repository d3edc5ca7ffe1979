package doctor

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/remote"
)

// sftp starts the subsystem and exchanges the protocol's first two packets.
func (e *exam) sftp(ctx context.Context) error {
	result := make(chan error, 1)
	go func() { result <- e.greetSFTP(ctx) }()
	select {
	case err := <-result:
		if err == nil || ctx.Err() == nil {
			return err
		}
	case <-ctx.Done():
	}
	return unmet(found(sshure.SFTPUnavailable, enableSFTP, "the SFTP subsystem does not answer"), context.Cause(ctx))
}

const enableSFTP = "on the host, set `Subsystem sftp internal-sftp` in sshd_config and reload sshd"

func (e *exam) greetSFTP(ctx context.Context) error {
	const hello, version = "\x00\x00\x00\x05\x01\x00\x00\x00\x03", 2
	channel, err := remote.StartSFTP(ctx, e.conn.OpenSession)
	if errors.Is(err, remote.ErrRejected) {
		return unmet(found(sshure.SFTPUnavailable, enableSFTP, "the server has no SFTP subsystem"), nil)
	} else if err != nil {
		return err
	}
	_, _ = io.WriteString(channel, hello) // a subsystem that has died shows in its answer
	answer := make([]byte, 256)
	n, _ := io.ReadAtLeast(channel, answer, 5)
	stray, _, _ := strings.Cut(string(answer[:n]), "\x00")
	switch {
	case n >= 5 && answer[0] == 0 && answer[4] == version:
		return nil
	case e.noShell != nil:
		return e.noShell
	case stray == "":
		return unmet(found(sshure.SFTPUnavailable, enableSFTP, "the SFTP subsystem ends at once; its program may be missing"), nil)
	}
	return unmet(found(sshure.SFTPUnavailable, "keep the account's start-up files quiet when there is no terminal, or "+enableSFTP, "other text comes before SFTP's answer: %s", strings.TrimSpace(stray)), nil)
}
