package sshure

import "errors"

// Errors that decide a [Status]. Test for them with [errors.Is].
var (
	// ErrUnknown marks work whose link died mid-way. It may have run, so sshure
	// never runs it again.
	ErrUnknown = errors.New("the outcome is unknown")
	// ErrSkipped marks a host that was never tried.
	ErrSkipped = errors.New("skipped")
	// ErrRolledBack marks a change that the host undid.
	ErrRolledBack = errors.New("rolled back")
)

// A Status sums up how work on one host ended.
type Status string

// The statuses of a [Result].
const (
	StatusOK          Status = "ok"
	StatusFailed      Status = "failed"
	StatusUnreachable Status = "unreachable"
	StatusRolledBack  Status = "rolled_back"
	StatusUnknown     Status = "unknown"
	StatusSkipped     Status = "skipped"
)

// StatusOf returns the status of work that ended with err.
func StatusOf(err error) Status {
	var login *LoginError
	switch {
	case err == nil:
		return StatusOK
	case errors.Is(err, ErrRolledBack):
		return StatusRolledBack
	case errors.Is(err, ErrUnknown):
		return StatusUnknown
	case errors.Is(err, ErrSkipped):
		return StatusSkipped
	case errors.As(err, &login):
		return StatusUnreachable
	default:
		return StatusFailed
	}
}
