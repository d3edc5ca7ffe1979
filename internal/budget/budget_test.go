package budget

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// penalties does the bookkeeping of sshd's PerSourcePenalties on its defaults.
type penalties struct {
	mu         sync.Mutex
	until      time.Time
	worst      time.Duration
	open, most int
}

// connect holds a ticket for the given time, and charges for how it ends.
func (p *penalties) connect(t *testing.T, b *Budget, who string, lasts time.Duration, cost Cost) {
	ticket, err := b.Acquire(t.Context(), "server", who)
	if err != nil {
		t.Error(err)
		return
	}
	defer ticket.Release(cost)
	p.mu.Lock()
	p.open++
	p.most = max(p.most, p.open)
	p.mu.Unlock()
	time.Sleep(lasts)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open--
	balance := max(0, time.Until(p.until)) + map[Cost]time.Duration{Failed: 5 * time.Second, Touched: time.Second}[cost]
	p.until, p.worst = time.Now().Add(balance), max(p.worst, balance)
}

// processes returns budgets that share only what processes do.
func processes(t *testing.T, n int) []*Budget {
	dir := t.TempDir()
	budgets := make([]*Budget, n)
	for i := range budgets {
		budgets[i] = &Budget{Dir: dir}
	}
	return budgets
}

func TestFailuresInARowLeaveRoomForOtherCredentials(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p penalties
		budgets := processes(t, 21)
		for _, b := range budgets[:20] {
			p.connect(t, b, "wrong", 20*time.Millisecond, Failed)
		}
		if p.worst > 10*time.Second {
			t.Errorf("the balance reached %v, which leaves no room for another failure", p.worst)
		}
		start := time.Now()
		p.connect(t, budgets[20], "right", 0, LoggedIn)
		if waited := time.Since(start); waited > 0 {
			t.Errorf("the right key waited %v", waited)
		}
	})
}

func TestParallelLoginsNeverCauseABan(t *testing.T) {
	for _, count := range []int{1, 4, 16} {
		for _, costs := range [][]Cost{{Failed}, {Touched}, {Failed, LoggedIn, Touched, LoggedIn}} {
			synctest.Test(t, func(t *testing.T) {
				var p penalties
				var wg sync.WaitGroup
				budgets := processes(t, count)
				for i := range 16 {
					cost := costs[i%len(costs)]
					wg.Go(func() {
						p.connect(t, budgets[i%count], strconv.Itoa(int(cost)*10+i%3), time.Duration(i%7)*400*time.Millisecond, cost)
					})
				}
				wg.Wait()
				if p.worst > 15*time.Second || p.most > maxLogins {
					t.Errorf("%d processes, %v: balance %v, %d connections at once", count, costs, p.worst, p.most)
				}
			})
		}
	}
}

func TestHealthyLoginsRunInParallelAndWriteNothing(t *testing.T) {
	for _, count := range []int{1, 3} {
		synctest.Test(t, func(t *testing.T) {
			var p penalties
			var wg sync.WaitGroup
			budgets := processes(t, count)
			for i := range 60 {
				wg.Go(func() { p.connect(t, budgets[i%count], "right", 500*time.Millisecond, LoggedIn) })
			}
			wg.Wait()
			if p.most != maxLogins {
				t.Errorf("%d processes ran %d logins at once, want %d", count, p.most, maxLogins)
			}
			if files, err := os.ReadDir(budgets[0].Dir); err != nil || len(files) > 0 {
				t.Errorf("the folder holds %v, %v", files, err)
			}
		})
	}
}

func TestALongQueueOfProcessesKeepsItsOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p penalties
		var wg sync.WaitGroup
		for _, b := range processes(t, 18) {
			wg.Go(func() { p.connect(t, b, "right", 3*time.Second, LoggedIn) })
		}
		wg.Wait()
		if p.most != maxFailures {
			t.Errorf("%d logins ran at once, want %d", p.most, maxFailures)
		}
	})
}

func TestASilentServerCostsOneTimeout(t *testing.T) {
	const timeout = 30 * time.Second
	for _, count := range []int{1, 15} {
		synctest.Test(t, func(t *testing.T) {
			var wg sync.WaitGroup
			budgets, start := processes(t, count), time.Now()
			for i := range 15 {
				wg.Go(func() {
					ctx, cancel := context.WithTimeout(t.Context(), timeout-time.Duration(i%2))
					defer cancel()
					ticket, err := budgets[i%count].Acquire(ctx, "server", "who")
					if err == nil {
						time.Sleep(timeout)
						ticket.Release(Silent)
					} else if !errors.Is(err, ErrSilent) {
						t.Error(err)
					}
				})
			}
			wg.Wait()
			if took := time.Since(start); count == 1 && took != timeout || took > timeout+2*patience {
				t.Errorf("%d processes took %v", count, took)
			}
		})
	}
}

func TestADeadlineThatComesFirstFailsAtOnce(t *testing.T) {
	unwritable := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(unwritable, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, dir := range []string{t.TempDir(), unwritable} {
		synctest.Test(t, func(t *testing.T) {
			var p penalties
			b, start := &Budget{Dir: dir}, time.Now()
			p.connect(t, b, "wrong", 0, Failed)
			p.connect(t, b, "wrong", 0, Failed)
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			if _, err := b.Acquire(ctx, "server", "wrong"); !errors.Is(err, ErrThrottled) || time.Since(start) > 0 {
				t.Errorf("after %v: %v", time.Since(start), err)
			}
			ticket, err := b.Acquire(ctx, "another server", "wrong")
			if err != nil {
				t.Fatal(err)
			}
			ticket.Release(Free)
			if err := b.WaitFull(t.Context(), "server"); err != nil || time.Since(start) != 2*failedCharge {
				t.Errorf("WaitFull after %v: %v", time.Since(start), err)
			}
		})
	}
}

func TestADamagedLedgerBlocksNothing(t *testing.T) {
	for _, text := range []string{"", "{", `{"until":"2999-01-01T00:00:00Z"}`} {
		b := &Budget{Dir: t.TempDir()}
		if err := os.WriteFile(ledgerPath(b.Dir, "server"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		ticket, err := b.Acquire(ctx, "server", "who")
		cancel()
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		ticket.Release(Free)
	}
}
