// Package bounded reads what our own scripts print, on a host that may never stop talking.
package bounded

import (
	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/capped"
)

// Short is the limit for an answer of a few lines.
const Short = 1 << 20

// Output is like [sshure.Cmd.Output], but stops the command and fails past limit bytes.
func Output(cmd *sshure.Cmd, limit int) ([]byte, error) {
	out := capped.Buffer{Limit: limit}
	cmd.Stdout = &out
	err := cmd.Run()
	return out.Data, err
}
