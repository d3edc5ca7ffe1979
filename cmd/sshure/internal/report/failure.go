package report

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/sshure/sshure"
)

// A failure is what an error says, sorted into the parts that are shown.
type failure struct {
	sshure.Diagnosis
	status sshure.Status
	// login is nil unless a login failed.
	login *sshure.LoginError
}

func explain(err error) failure {
	f := failure{status: sshure.StatusOf(err)}
	var need *sshure.NeedError
	var diagnosed error
	switch {
	case errors.As(err, &f.login):
		f.Diagnosis, diagnosed = f.login.Diagnosis, f.login
	case errors.As(err, &need):
		f.Diagnosis, diagnosed = need.Diagnosis, need
	default:
		f.Message = strings.ReplaceAll(err.Error(), context.DeadlineExceeded.Error(), "timed out")
		f.Certain = errors.As(err, &f.Cause)
		return f
	}
	// What was wrapped around the diagnosis says which step met it.
	if before, after, ok := strings.Cut(err.Error(), diagnosed.Error()); ok {
		f.Message = before + f.Message + after
	}
	return f
}

// jump returns the jump host that failed, or "".
func (f failure) jump() string {
	if f.login == nil || !f.login.Jump {
		return ""
	}
	return f.login.Hop
}

// alternatives returns the other causes that fit the evidence.
func (f failure) alternatives() []string {
	var others []string
	for _, cause := range f.Possible {
		if cause != f.Cause && !slices.Contains(others, string(cause)) {
			others = append(others, string(cause))
		}
	}
	return others
}
