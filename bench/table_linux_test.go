package bench

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

var runs = flag.Int("runs", 0, "the number of turns for each contender, in place of each row's own")

// table holds the lines that TestMain prints.
var table []string

func TestMain(m *testing.M) {
	code := m.Run()
	if len(table) > 0 {
		fmt.Print("\n| Work | Link | sshure | Peers, best first | Ratio | Target |\n|---|---|---|---|---|---|\n", strings.Join(table, ""))
	}
	os.Exit(code)
}

// A contender is one way to do a row's work. It fails the benchmark if it cannot.
type contender struct {
	name string
	run  func()
}

// A row is one piece of work.
type row struct {
	work string
	// near and far are how many times faster than the best peer sshure aims to be.
	near, far float64
	// cpu, if set, is the aim for the processor time of the contenders' own
	// processes, which then gets a line too on the near link.
	cpu float64
	// runs is the number of turns for each contender. The default is 5.
	runs int
	// before and check run around each turn, and are not timed.
	before, check func()
}

type timing struct {
	name  string
	turns []time.Duration
}

func (t timing) median() time.Duration { return slices.Sorted(slices.Values(t.turns))[len(t.turns)/2] }

// compare adds row to the table.
func (r *rig) compare(row row, ours contender, peers ...contender) {
	contenders := append([]contender{ours}, peers...)
	wall, cpu := make([]timing, len(contenders)), make([]timing, len(contenders))
	for range cmp.Or(*runs, row.runs, 5) {
		for i, c := range contenders {
			if row.before != nil {
				row.before()
			}
			start, used := time.Now(), childrenCPU()
			c.run()
			wall[i] = timing{c.name, append(wall[i].turns, time.Since(start))}
			cpu[i] = timing{c.name, append(cpu[i].turns, childrenCPU()-used)}
			if row.check != nil {
				row.check()
			}
		}
	}
	if r.far {
		r.addTimings(row.work, row.far, wall)
		return
	}
	r.addTimings(row.work, row.near, wall)
	if row.cpu > 0 {
		r.addTimings(row.work+", controller CPU", row.cpu, cpu)
	}
}

func (r *rig) addTimings(work string, target float64, timings []timing) {
	ours, peers := timings[0].median(), timings[1:]
	slices.SortFunc(peers, func(a, b timing) int { return cmp.Compare(a.median(), b.median()) })
	var others []string
	for _, peer := range peers {
		others = append(others, peer.name+" "+seconds(peer.median()))
	}
	var ratio, aim string
	if len(peers) > 0 {
		times := float64(peers[0].median()) / float64(ours)
		ratio = fmt.Sprintf("%.2fx", times)
		if target > 0 {
			aim = verdict(fmt.Sprintf("%gx", target), times >= target)
		}
	}
	r.addLine(work, seconds(ours), strings.Join(others, ", "), ratio, aim)
}

// addLine is for a figure that is not a time.
func (r *rig) addLine(work, ours, peers, ratio, target string) {
	link := "near"
	if r.far {
		link = "far"
	}
	table = append(table, "| "+strings.Join([]string{work, link, ours, peers, ratio, target}, " | ")+" |\n")
}

func verdict(target string, met bool) string {
	if met {
		return target
	}
	return target + ", missed"
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.3g s", d.Seconds()) }

// childrenCPU returns the processor time of all children that have been waited for.
func childrenCPU() time.Duration { return cpuOf(syscall.RUSAGE_CHILDREN) }

func cpuOf(who int) time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(who, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
