package doctor

import (
	"fmt"
	"time"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/escape"
)

// found returns a certain diagnosis. Its parts may hold text from the host.
func found(cause sshure.Cause, fix, format string, args ...any) *sshure.Diagnosis {
	return &sshure.Diagnosis{Cause: cause, Certain: true, Message: clip(fmt.Sprintf(format, args...)), Fix: clip(fix)}
}

// clip makes text safe to show. The limit leaves room for a large RSA key.
func clip(text string) string {
	const limit = 2000
	if len(text) > limit {
		text = text[:limit] + "..."
	}
	return escape.Line(text)
}

func date(t time.Time) string { return t.Local().Format("2006-01-02 15:04 MST") }
