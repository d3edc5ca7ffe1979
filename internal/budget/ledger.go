package budget

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sshure/sshure/internal/durable"
)

const (
	ledgerSuffix = ".debt"
	// maxDebt is more than a budget ever runs up. A ledger beyond it comes
	// from a clock that has since been set back.
	maxDebt = time.Minute
	// maxRefused bounds a ledger under a steady stream of different failures.
	maxRefused = 64
)

// A ledger is what one server holds against this machine.
type ledger struct {
	Until   time.Time `json:"until"`   // when the balance has drained
	Refused []string  `json:"refused"` // digests of the whos that ran it up
}

// ledgerPath is relative only if there is no folder to keep ledgers in.
func ledgerPath(dir, server string) string {
	name := digest(server) + ledgerSuffix
	if dir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return name
		}
		dir = filepath.Join(cache, "sshure")
	}
	dir, _ = filepath.Abs(dir)
	return filepath.Join(dir, name)
}

func digest(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:12])
}

func (l *ledger) debt() time.Duration { return max(0, time.Until(l.Until)) }

// reserve is the number of failures that who leaves to other credentials.
func (l *ledger) reserve(who string) int {
	if l.debt() > 0 && slices.Contains(l.Refused, who) {
		return 1
	}
	return 0
}

// spent is how many of maxFailures are not open to who.
func (l *ledger) spent(who string) int {
	return int((l.debt()+failedCharge-1)/failedCharge) + l.reserve(who)
}

// wait is how long it takes until who can afford one failure.
func (l *ledger) wait(who string) time.Duration {
	return l.debt() - time.Duration(maxFailures-1-l.reserve(who))*failedCharge
}

// load takes in what other processes have booked. A missing or damaged file
// leaves what this process knows.
func (l *ledger) load(path string) {
	if !filepath.IsAbs(path) {
		return
	}
	var saved ledger
	data, err := os.ReadFile(path)
	if err == nil && json.Unmarshal(data, &saved) == nil && saved.Until.After(l.Until) && saved.debt() < maxDebt {
		*l = saved
	}
}

// lockLedger keeps other processes from writing the ledger, unless one is stuck.
func (s *server) lockLedger() (unlock func()) {
	var lock slots
	for start := time.Now(); !lock.take(s.path+"-write", 1, 1) && time.Since(start) < patience; {
		time.Sleep(time.Millisecond)
	}
	return lock.free
}

// charge is called with the ledger locked.
func (s *server) charge(amount time.Duration, refused ...string) {
	l := &s.ledger
	l.load(s.path)
	if l.debt() == 0 {
		*l = ledger{Until: time.Now()}
	}
	l.Until = l.Until.Add(amount)
	l.Refused = append(l.Refused[max(0, len(l.Refused)-maxRefused):], refused...)

	dir := filepath.Dir(s.path)
	if data, err := json.Marshal(l); err == nil && filepath.IsAbs(dir) && os.MkdirAll(dir, 0o700) == nil {
		_ = durable.WriteFile(s.path, data, 0o600) // the charge stays in memory
		s.prune.Do(func() { prune(dir) })
	}
}

// prune removes the ledgers that drained long ago.
func prune(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && strings.HasSuffix(entry.Name(), ledgerSuffix) && time.Since(info.ModTime()) > time.Hour {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
