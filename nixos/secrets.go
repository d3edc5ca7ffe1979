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

// stageSecrets puts all the secrets in a folder below /run/keys, ready to be renamed, or none.
func (h host) stageSecrets(ctx context.Context, stage string, secrets map[string][]byte) error {
	var group errgroup.Group
	group.SetLimit(4)
	for name, content := range secrets {
		group.Go(func() error {
			if _, err := h.call(ctx, bytes.NewReader(content), "stage_secret", stage, name); err != nil {
				return fmt.Errorf("sending the secret %s: %w", name, err)
			}
			return nil
		})
	}
	err := group.Wait()
	if err != nil {
		h.dropSecrets(ctx, stage)
	}
	return err
}

// dropSecrets reports no failure, since the next boot drops them too.
func (h host) dropSecrets(ctx context.Context, stage string) {
	_, _ = h.call(ctx, nil, "drop_secrets", stage)
}

func (d *deploy) sendSecrets(ctx context.Context, conn *sshure.Conn) error {
	h, stage := host{conn, d.Sudo}, "."+d.name+"-now"
	err := h.stageSecrets(ctx, stage, d.Secrets)
	if err == nil && len(d.Secrets) > 0 {
		_, err = h.call(ctx, nil, "send_secrets", stage)
	}
	return err
}
