package report

import (
	"fmt"
	"io"
	"iter"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sshure/sshure"
)

// A View says how a verb's values are shown. Every field is optional, and no
// function is given the zero value of a host that failed.
//
// In JSON the fields of T, which is a struct or a pointer to one, follow host
// and status.
type View[T any] struct {
	// Text describes a value. For a host that is ok, its first line stands beside
	// the host's name. All other lines are indented below.
	Text func(T) string
	// Warnings adds to those of the login.
	Warnings func(T) []string
	// Progress adds to the progress line. It is called from another goroutine.
	Progress func() string
	// Members writes further JSON members, each led by a comma, for values that
	// are too large for memory.
	Members func(io.Writer, T) error
	// Aside is for verbs whose stdout belongs to a command. Text goes to stderr,
	// and hosts that are ok get no line.
	Aside bool
	// Done is called after the last result, before the summary.
	Done func()
}

// Results shows the results of total hosts and reports whether all were ok.
// As text, hosts that are ok appear as they finish, and the others at the end,
// grouped by cause.
func Results[T any](s *Screen, total int, results iter.Seq[sshure.Result[T]], view View[T]) bool {
	out := s.Stdout
	if view.Aside {
		out = s.Stderr
	}
	var done, failed atomic.Int64
	start := time.Now()
	stop := s.showProgress(func() string {
		var parts []string
		if total > 1 {
			parts = append(parts, fmt.Sprintf("%d/%d hosts", done.Load(), total))
			if n := failed.Load(); n > 0 {
				parts = append(parts, fmt.Sprintf("%d not ok", n))
			}
			parts = append(parts, time.Since(start).Round(time.Second).String())
		}
		if view.Progress != nil {
			parts = append(parts, view.Progress())
		}
		return strings.Join(parts, "  ")
	})

	var sum summary
	for r := range results {
		done.Add(1)
		if r.Err != nil {
			failed.Add(1)
		}
		hasValue := r.Err == nil || !reflect.ValueOf(&r.Value).Elem().IsZero()
		if hasValue && view.Warnings != nil {
			r.Warnings = slices.Concat(r.Warnings, view.Warnings(r.Value))
		}
		if s.JSON {
			writeJSON(s, r, hasValue, view)
			continue
		}
		var text string
		if hasValue && view.Text != nil {
			text = view.Text(r.Value)
		}
		if r.Err == nil && !view.Aside {
			out.print(out.success(r.Host.Name, text))
		}
		sum.add(member{r.Index, r.Host.Name}, r.Err, text, r.Warnings)
	}
	stop()
	if view.Done != nil {
		view.Done()
	}
	if !s.JSON {
		out.print(sum.render(out))
	}
	return failed.Load() == 0
}
