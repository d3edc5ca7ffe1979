package inventory

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/sshconfig"
)

const (
	// maxHosts bounds the hosts of an inventory, and the names that the ranges of
	// one call stand for together.
	maxHosts = 1_000_000
	// maxPattern keeps a million names within reasonable memory.
	maxPattern = 1024
	letters    = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

var errTooMany = fmt.Errorf("ranges give more than the limit of a million (%d) hosts", maxHosts)

// Expand returns the hosts that HOST arguments stand for, each once. An argument
// may hold ranges: web[01-20], rack[1-3,7]-[a-c], or Ansible's web[01:20:2].
func Expand(args []string) ([]sshure.Host, error) {
	var (
		r    ranges
		all  []string
		seen = map[string]bool{}
	)
	for _, arg := range args {
		names, err := r.hosts(arg)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if !seen[name] {
				seen[name] = true
				all = append(all, name)
			}
		}
	}
	return sshure.Hosts(all...), nil
}

// ranges expands patterns and counts the names against maxHosts.
type ranges struct{ made int }

// hosts is expand for patterns whose every name must be a HOST.
func (r *ranges) hosts(pattern string) ([]string, error) {
	names, err := r.expand(pattern)
	for _, name := range names {
		if _, err := sshconfig.ParseTarget(name); err != nil {
			return nil, err
		}
	}
	return names, err
}

// expand returns the names in pattern. It counts them before it makes any.
func (r *ranges) expand(pattern string) ([]string, error) {
	if len(pattern) > maxPattern {
		return nil, fmt.Errorf("a host's name is longer than the limit of %d bytes", maxPattern)
	}
	var (
		texts []string // what comes before each range
		sets  [][]span
		tail  string
		count = 1
	)
	for rest := pattern; ; {
		before, open, found := strings.Cut(rest, "[")
		tail += before
		if !found {
			break
		}
		body, after, closed := strings.Cut(open, "]")
		if !closed {
			return nil, fmt.Errorf("%q has a [ without a ]", pattern)
		}
		rest = after
		if ip, err := netip.ParseAddr(body); err == nil && ip.Is6() {
			tail += "[" + body + "]"
			continue
		}
		set, size, err := parseSet(body)
		if err != nil {
			return nil, fmt.Errorf("%q: %w", pattern, err)
		}
		if size > (maxHosts-r.made)/count {
			return nil, fmt.Errorf("%q: %w", pattern, errTooMany)
		}
		texts, sets, tail, count = append(texts, tail), append(sets, set), "", count*size
	}
	if sets != nil {
		r.made += count
	}
	names := []string{tail}
	for i := len(sets) - 1; i >= 0; i-- {
		var longer []string
		for _, s := range sets[i] {
			for n := range s.size() {
				head := texts[i] + s.item(n)
				for _, name := range names {
					longer = append(longer, head+name)
				}
			}
		}
		names = longer
	}
	return names, nil
}

// A span is a run of numbers, or of places in letters.
type span struct {
	first, last, step int64
	width             int
	alpha             bool
}

func (s span) size() int64 { return (s.last-s.first)/s.step + 1 }

func (s span) item(n int64) string {
	value := s.first + n*s.step
	if s.alpha {
		return letters[value : value+1]
	}
	digits := strconv.FormatInt(value, 10)
	return strings.Repeat("0", max(0, s.width-len(digits))) + digits
}

var spanForm = regexp.MustCompile(`^(?:(\d*)(?:[-:](\d+))?|([a-zA-Z])(?:[-:]([a-zA-Z]))?)(?::(\d+))?$`)

// parseSet reads what stands between brackets and returns its size too.
func parseSet(body string) (set []span, size int, err error) {
	for item := range strings.SplitSeq(body, ",") {
		s, err := parseSpan(item)
		if err != nil {
			return nil, 0, err
		}
		if s.size() > int64(maxHosts-size) {
			return nil, 0, errTooMany
		}
		set, size = append(set, s), size+int(s.size())
	}
	return set, size, nil
}

func parseSpan(item string) (span, error) {
	m := spanForm.FindStringSubmatch(item)
	if m == nil || item == "" || item[0] == '-' {
		return span{}, fmt.Errorf("[%s] is not a range such as [1-9], [01:20:2] or [a-f]", item)
	}
	first, last := m[1]+m[3], m[2]+m[4]
	if last == "" {
		last = first
	}
	s := span{step: 1, alpha: m[3] != ""}
	var errs [3]error
	if s.alpha {
		s.first, s.last = int64(strings.Index(letters, first)), int64(strings.Index(letters, last))
	} else {
		// 63 bits leave room for size to add one.
		s.first, errs[0] = strconv.ParseInt("0"+first, 10, 63)
		s.last, errs[1] = strconv.ParseInt(last, 10, 63)
		if strings.HasPrefix(first, "0") {
			s.width = len(first)
		}
	}
	if m[5] != "" {
		s.step, errs[2] = strconv.ParseInt(m[5], 10, 63)
	}
	switch {
	case errors.Join(errs[:]...) != nil:
		return span{}, errTooMany
	case s.last < s.first:
		return span{}, fmt.Errorf("the range [%s] ends before it begins", item)
	case s.step == 0:
		return span{}, fmt.Errorf("the range [%s] has a step of 0", item)
	}
	return s, nil
}
