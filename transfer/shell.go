package transfer

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/internal/remote"
)

//go:embed list.sh
var listScript string

const (
	// largeFile is the size from which a file travels alone rather than in a tar.
	largeFile = 4 << 20
	// pieceSize is how much of a large file one command carries over a long link.
	// It is a multiple of blockSize, in which dd counts.
	pieceSize = 8 << 20
	blockSize = 1 << 20
	// maxArguments bounds the names in one command, in bytes.
	maxArguments = 40_000
	// sessions is how many commands share a connection. A session moves at most its
	// window of 2 MiB per round trip, and TCP about twice that.
	sessions = 4
	// perConnection is how much there must be to copy for each further login.
	perConnection = 32 << 20
	// longLink is the delay from which windows, not processors, set the speed.
	longLink = 15 * time.Millisecond
)

// A shell is a host that runs commands.
type shell struct {
	conn    *sshure.Conn
	options Options
	tools
	delay time.Duration // at least one round trip
}

func (s *shell) close() {}

func (s *shell) command(ctx context.Context, conn *sshure.Conn, script string, args ...string) *sshure.Cmd {
	cmd := conn.Shell(ctx, script, args...)
	cmd.Sudo = s.options.Sudo
	return cmd
}

func (s *shell) list(ctx context.Context, root string, only []string, whole bool) (*tree, error) {
	// A listing outgrows TCP's first window, and shrinks to a fifth.
	args := []string{strconv.FormatBool(s.conn.Info().Credential.Took >= longLink), root}
	if only != nil && len(only) <= 200 {
		args = append(args, "./"+newStageName()) // with no name at all, everything is listed
		for _, name := range only {
			args = append(args, "./"+name)
		}
	}
	var t *tree
	began := time.Now()
	err := stream(s.command(ctx, s.conn, remote.Compact(listScript), args...), func(r io.Reader) (err error) {
		// A slow shell or a slow agent is no long link, so the quicker step counts.
		s.delay = time.Since(began)
		if took := s.conn.Info().Credential.Took; took > 0 {
			s.delay = min(s.delay, took)
		}
		t, s.tools, err = readListing(r, root)
		return err
	})
	switch exit, _ := errors.AsType[*sshure.ExitError](err); {
	case exit == nil:
		return t, err
	case exit.Code == 4:
		program := escape.Line(strings.TrimSpace(string(exit.Stderr)))
		return nil, &sshure.NeedError{Diagnosis: sshure.Diagnosis{
			Cause: sshure.CommandMissing, Certain: true,
			Message: "the host has neither " + program + " nor SFTP", Fix: "install " + program + " on the host",
		}}
	case exit.Code == 1 && !whole && t != nil:
		return t, nil
	}
	return nil, fmt.Errorf("listing %q: %w", root, complaint(err))
}

// stream runs cmd and has read consume its output. The command's own failure
// counts before read's, which it usually causes.
func stream(cmd *sshure.Cmd, read func(io.Reader) error) error {
	output, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	if err = read(output); err == nil {
		_, _ = io.Copy(io.Discard, io.LimitReader(output, 1<<20)) // tar's padding
	}
	_ = output.Close()
	waitErr := cmd.Wait()
	if err != nil && errors.Is(waitErr, io.ErrClosedPipe) {
		return err
	}
	return cmp.Or(waitErr, err)
}

// complaint puts a failed script's first words in place of its status. Later
// lines only say that it gave up.
func complaint(err error) error {
	if exit, ok := errors.AsType[*sshure.ExitError](err); ok && len(exit.Stderr) > 0 {
		line, _, _ := strings.Cut(strings.TrimSpace(string(exit.Stderr)), "\n")
		return errors.New(escape.Line(line[:min(len(line), 500)]))
	}
	return err
}

// A task is one command's share of a transfer.
type task func(context.Context, *sshure.Conn) error

// far reports whether large files should be cut into pieces.
func (s *shell) far() bool { return s.delay >= longLink }

// run does the tasks, which carry size bytes in all. Further connections take
// their share as they come up, and one that does not is not missed.
func (s *shell) run(ctx context.Context, tasks []task, size int64) error {
	queue := queueOf(tasks)
	group, ctx := errgroup.WithContext(ctx)
	work := func(conn *sshure.Conn) error {
		return inParallel(ctx, sessions, make([]struct{}, min(sessions, len(tasks))), func(ctx context.Context, _ struct{}) error {
			return drain(ctx, queue, func(ctx context.Context, do task) error { return do(ctx, conn) })
		})
	}
	// Once the queue is empty, a login that is still under way is not waited for.
	logins, enough := context.WithCancel(ctx)
	defer enough()
	extra := min(cmp.Or(s.options.Connections, 8)-1, int(size/perConnection))
	if extra > 0 && s.far() && !s.conn.Info().Interactive {
		machine, err := s.identify(ctx, s.conn)
		if err != nil {
			return err
		}
		for range extra {
			group.Go(func() error {
				conn := s.another(logins, machine)
				if conn == nil {
					return nil
				}
				defer conn.Close()
				return work(conn)
			})
		}
	}
	group.Go(func() error {
		defer enough()
		return work(s.conn)
	})
	return group.Wait()
}

// identify returns text that differs between machines behind one name.
func (s *shell) identify(ctx context.Context, conn *sshure.Conn) (string, error) {
	out, err := s.command(ctx, conn, "uname -n; cat /proc/sys/kernel/random/boot_id; :").Output()
	return string(out), err
}

// another returns a further connection to the same machine, or nil.
func (s *shell) another(ctx context.Context, machine string) *sshure.Conn {
	client, host := s.conn.Client(), s.conn.Host()
	host.HostKey = s.conn.Info().HostKey
	if host.SudoPassword == nil && host.Password == nil && client.Password == nil {
		host.SudoPassword = func(context.Context) (string, error) { return "", errors.New("not worth a prompt") }
	}
	conn, err := client.LoginHost(ctx, host)
	if err != nil {
		return nil
	}
	if other, err := s.identify(ctx, conn); err != nil || other != machine {
		_ = conn.Close()
		return nil
	}
	return conn
}

// batches sorts items into large files and runs of the rest. A run costs round
// trips and processes, so there are just enough to keep the sessions busy. The
// names in a run take at most maxNames bytes.
func batches(items []item, maxNames int) (large []item, runs [][]item) {
	const overhead = 1536 // of an entry in a tar
	var small []item
	var total int64
	for _, it := range items {
		if it.mode.IsRegular() && it.size >= largeFile {
			large = append(large, it)
		} else {
			small, total = append(small, it), total+max(it.size, 0)+overhead
		}
	}
	share := min(max(total/sessions+1, 256<<10), pieceSize)
	size, names := share, 0
	for _, it := range small {
		if size >= share || names >= maxNames {
			runs, size, names = append(runs, nil), 0, 0
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], it)
		size, names = size+max(it.size, 0)+overhead, names+len(it.from)+len("./")+8 // and a pointer
	}
	return large, runs
}

// pieces yields the offset and length of each part of a large file.
func (s *shell) pieces(size int64) iter.Seq2[int64, int64] {
	step := size
	if s.far() {
		step = pieceSize
	}
	return func(yield func(offset, length int64) bool) {
		for offset := int64(0); offset < size && yield(offset, min(step, size-offset)); offset += step {
		}
	}
}
