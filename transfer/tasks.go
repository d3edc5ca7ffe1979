package transfer

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/bounded"
)

const (
	// One tar carries from leastRun to runSize bytes before another is started.
	leastRun, runSize = 1 << 20, 8 << 20
	// From these sizes on, a file travels alone rather than in a tar. Far away that
	// lets connections share it. Nearby it only saves a copy, and costs a session.
	largeFar, largeNear = 8 << 20, 64 << 20
	// maxArguments bounds the names in one command, in bytes.
	maxArguments = 40_000
	// sessions is how many commands share a connection. A session moves at most its
	// window of 2 MiB per round trip, and TCP about twice that.
	sessions = 4
	// perConnection is how much there must be to copy for each further login.
	perConnection = 32 << 20
	// loginGrace is how long a further login may outlast the work.
	loginGrace = 3 * time.Second
	// longLink is the delay from which windows, not processors, set the speed.
	longLink = 15 * time.Millisecond
)

// A task is one command's share of a transfer.
type task func(context.Context, *sshure.Conn) error

// far reports whether the link is a long one.
func (s *shell) far() bool { return s.conn.Info().RoundTrip >= longLink }

// openAhead opens the channels for the next command and the tasks that follow it.
func (s *shell) openAhead(conn *sshure.Conn) {
	if s.far() {
		conn.OpenAhead(1 + sessions)
	}
}

// run does the tasks, which carry size bytes in all. Further connections take
// their share as they come up, and one that does not is not missed.
func (s *shell) run(ctx context.Context, tasks []task, size int64) error {
	queue := queueOf(tasks)
	group, ctx := errgroup.WithContext(ctx)
	work := func(conn *sshure.Conn) error {
		return drain(ctx, sessions, queue, func(ctx context.Context, do task) error { return do(ctx, conn) })
	}
	// A login that is broken off counts as failed, and a few of those get an address
	// banned. So those under way get a moment to finish when the work ends.
	logins, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	if s.far() && !s.conn.Info().Interactive {
		machine := sync.OnceValues(func() (string, error) { return s.identify(ctx, s.conn) })
		for range min(cmp.Or(s.options.Connections, 8)-1, int(size/perConnection)) {
			group.Go(func() error {
				conn := s.another(ctx, logins, machine)
				if conn == nil {
					return nil
				}
				defer conn.Close()
				return work(conn)
			})
		}
	}
	group.Go(func() error {
		defer time.AfterFunc(loginGrace, abandon)
		return work(s.conn)
	})
	return group.Wait()
}

// identify returns text that differs between machines behind one name.
func (s *shell) identify(ctx context.Context, conn *sshure.Conn) (string, error) {
	out, err := bounded.Output(s.command(ctx, conn, "uname -n; cat /proc/sys/kernel/random/boot_id; :"), bounded.Short)
	return string(out), err
}

// another returns a further connection to the same machine, or nil.
func (s *shell) another(ctx, login context.Context, machine func() (string, error)) *sshure.Conn {
	go machine() //nolint:errcheck // ready by the time the login is
	client, host := s.conn.Client(), s.conn.Host()
	host.HostKey = s.conn.Info().HostKey
	if host.SudoPassword == nil && host.Password == nil && client.Password == nil {
		host.SudoPassword = func(context.Context) (string, error) { return "", errors.New("not worth a prompt") }
	}
	conn, err := client.LoginHost(login, host)
	if err != nil {
		return nil
	}
	s.openAhead(conn)
	other, otherErr := s.identify(ctx, conn)
	if first, err := machine(); err != nil || otherErr != nil || other != first {
		_ = conn.Close()
		return nil
	}
	return conn
}

// batches sorts items into large files and runs of the rest. A run costs round
// trips and processes, so there are just enough to keep the sessions busy.
func (s *shell) batches(items []item) (large []item, runs [][]item) {
	alone := int64(largeNear)
	if s.far() {
		alone = largeFar
	}
	large, small := partition(items, func(it item) bool { return it.mode.IsRegular() && it.size >= alone })
	share := min(max(tarSize(small...)/sessions+1, leastRun), runSize)
	return large, split(small, share, func(it item) int64 { return tarSize(it) })
}

// tarSize returns about how long a tar of the items is.
func tarSize(items ...item) (size int64) {
	for _, it := range items {
		if size += 1536; it.mode.IsRegular() {
			size += max(it.size, 0)
		}
	}
	return size
}
