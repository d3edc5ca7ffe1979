package nixos

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sshure/sshure"
)

// isSecretName keeps to plain file names. Those with a leading dot are our own.
func isSecretName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyz0123456789_.@+-"
	return name != "" && len(name) < 256 && name[0] != '.' && name[0] != '-' && strings.Trim(strings.ToLower(name), allowed) == ""
}

// stageSecrets puts the secrets in a folder below /run/keys, ready to be renamed.
func (d *deploy) stageSecrets(ctx context.Context, conn *sshure.Conn, stage string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for name, content := range d.Secrets {
		group.Go(func() error {
			if _, err := (host{conn, d.Sudo}).call(ctx, bytes.NewReader(content), "stage_secret", stage, name); err != nil {
				return fmt.Errorf("sending the secret %s: %w", name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (d *deploy) sendSecrets(ctx context.Context, conn *sshure.Conn) error {
	if len(d.Secrets) == 0 {
		return nil
	}
	stage := "." + d.name + "-now"
	err := d.stageSecrets(ctx, conn, stage)
	if err == nil {
		_, err = host{conn, d.Sudo}.call(ctx, nil, "send_secrets", stage)
	}
	return err
}
