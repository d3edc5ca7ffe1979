package hostkey

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/capped"
	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/knownhosts"
	"github.com/sshure/sshure/sshconfig"
)

// runCommand returns the output of KnownHostsCommand. The line is split into
// words before tokens are filled in, and no shell reads it.
func (c *Check) runCommand(name, purpose string, key ssh.PublicKey) ([]byte, error) {
	tokens := map[byte]string{'H': name, 'I': purpose, 't': "NONE", 'f': "NONE", 'K': "NONE"}
	if key != nil {
		tokens['t'] = key.Type()
		tokens['f'] = pubkey.Fingerprint(key)
		if c.settings.Get(sshconfig.FingerprintHash) == "MD5" {
			tokens['f'] = "MD5:" + ssh.FingerprintLegacyMD5(pubkey.Plain(key))
		}
		tokens['K'] = base64.StdEncoding.EncodeToString(key.Marshal())
	}
	argv, err := sshconfig.Split(c.settings.Get(sshconfig.KnownHostsCommand))
	if err != nil || len(argv) == 0 {
		return nil, errors.Join(errors.New("not a command"), err)
	}
	for i := 1; i < len(argv); i++ {
		if argv[i], err = c.settings.Expand(argv[i], tokens); err != nil {
			return nil, err
		}
	}
	stdout, stderr := capped.Buffer{Limit: knownhosts.MaxSize}, capped.Buffer{Limit: 1 << 20}
	cmd := exec.CommandContext(c.ctx, argv[0], argv[1:]...) //nolint:gosec // the user's own setting
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, time.Second
	if err := cmd.Run(); err != nil {
		if len(stdout.Data) > stdout.Limit/2 { // It has most likely died of our hanging up.
			err = fmt.Errorf("%w (the limit on its output is %d bytes)", err, stdout.Limit)
		}
		return nil, fmt.Errorf("%s: %w %.300s", argv[0], err, escape.Line(string(bytes.TrimSpace(stderr.Data))))
	}
	return stdout.Data, nil
}
