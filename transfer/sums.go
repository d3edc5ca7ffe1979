package transfer

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sshure/sshure/internal/bounded"
)

// isFixed reports whether a time may be one that a reproducible build gives every
// file, whatever it holds: Nix uses 1970, zip 1980, npm 1985 and Bazel 2010.
func isFixed(t time.Time) bool { return t.Nanosecond() == 0 && t.UTC().Year() <= 2010 }

// A twin is a file that both sides have, with the same size and a fixed time.
type twin struct{ from, local, remote string }

// unproven returns the source's files that only seem to match their copies.
func (p *plan) unproven(ctx context.Context, far host) map[string]bool {
	var twins []twin
	differ := map[string]bool{}
	for from, e := range p.from.entries {
		if !isFixed(e.mtime) || e.size == 0 {
			continue
		}
		name := path.Join(p.top, from)
		if !e.looksLike(p.to.entries[name]) {
			continue
		}
		t := twin{from, p.from.path(from), hostPath(path.Join(p.root, name))}
		if p.from.home != "" {
			t = twin{from, filepath.Join(p.root, name), hostPath(path.Join(p.from.root, from))}
		}
		twins, differ[from] = append(twins, t), true
	}
	// What cannot be compared, for whatever reason, is copied.
	var mu sync.Mutex
	_ = inParallel(ctx, sessions, perCommand(twins, func(t twin) string { return t.remote }), func(ctx context.Context, run []twin) error {
		names := make([]string, len(run))
		for i, t := range run {
			names[i] = t.remote
		}
		theirs := far.sums(ctx, names)
		for _, t := range run {
			if sum := theirs[t.remote]; sum != "" && ctx.Err() == nil && sum == localSum(t.local) {
				mu.Lock()
				delete(differ, t.from)
				mu.Unlock()
			}
		}
		return nil
	})
	return differ
}

func localSum(name string) string {
	file, err := openLocal(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return ""
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

func (s *shell) sums(ctx context.Context, names []string) map[string]string {
	// Some versions would print such a name as lines of its own.
	names = slices.DeleteFunc(names, func(name string) bool { return strings.Contains(name, "\n") })
	out, _ := bounded.Output(s.command(ctx, s.conn, `exec sha256sum "$@"`, names...), 32*maxArguments) // each line stands for itself
	sums := map[string]string{}
	for line := range strings.Lines(string(out)) {
		if sum, name, _ := strings.Cut(line, "  "); strings.HasSuffix(name, "\n") {
			sums[name[:len(name)-1]] = sum
		}
	}
	return sums
}

func (*sftpHost) sums(context.Context, []string) map[string]string { return nil }
