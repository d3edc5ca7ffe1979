package keyring

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

// A Claim tells other controllers that a record's host is being changed. It
// ends when it expires, or at once if its holder is seen to be dead.
type Claim struct {
	Token   string    `json:"token"`
	Work    string    `json:"work"` // "rotate", "guard"...
	Machine string    `json:"machine"`
	PID     int       `json:"pid"`
	PIDs    string    `json:"pid_space,omitempty"` // in which PID has its meaning
	Expires time.Time `json:"expires"`
}

// NewClaim returns a claim for this process, to be passed to [Record.Take].
func NewClaim(work string) Claim {
	machine, space := pidSpace()
	return Claim{Token: rand.Text(), Work: work, Machine: machine, PID: os.Getpid(), PIDs: space}
}

// pidSpace tells apart containers and machines that share a host name. What a
// system does not have stays empty.
func pidSpace() (machine, space string) {
	machine, _ = os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return machine, digest(machine, string(boot), namespace)
}

// Held reports whether c, which may be nil, is in force.
func (c *Claim) Held() bool {
	if c == nil || time.Now().After(c.Expires) {
		return false
	}
	if _, space := pidSpace(); space != c.PIDs {
		return true
	}
	process, err := os.FindProcess(c.PID)
	if err != nil {
		return false
	}
	defer process.Release() //nolint:errcheck // only frees a handle
	return !errors.Is(process.Signal(syscall.Signal(0)), os.ErrProcessDone)
}

// A BusyError reports that another controller holds the record.
type BusyError struct{ Claim Claim }

func (e *BusyError) Error() string {
	return fmt.Sprintf("process %d on %s is running %s; its claim ends in %s at the latest",
		e.Claim.PID, e.Claim.Machine, e.Claim.Work, time.Until(e.Claim.Expires).Round(time.Second))
}

// Take makes claim hold r for the next d, or extends it. If another claim is in
// force, it returns a [*BusyError].
func (r *Record) Take(claim Claim, d time.Duration) error {
	if r.Claim.Held() && r.Claim.Token != claim.Token {
		return &BusyError{*r.Claim}
	}
	claim.Expires = time.Now().Add(d).UTC()
	r.Claim = &claim
	return nil
}

// Holds reports whether claim was the last to take r, even if it has expired.
func (r *Record) Holds(claim Claim) bool { return r.Claim != nil && r.Claim.Token == claim.Token }

// Release ends claim. Another's claim stays.
func (r *Record) Release(claim Claim) {
	if r.Holds(claim) {
		r.Claim = nil
	}
}
