package nixos

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strconv"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"
)

const (
	// A channel carries 2 MiB each round trip. From about here on that is less
	// than we can compress.
	farRoundTrip = 5 * time.Millisecond
	// A far copy of more than this repays the logins for its lanes.
	laneThreshold = 32 << 20
	// host.sh reads lanes on these descriptors.
	firstLane, lanes = 3, 6
	laneBlock        = 1 << 20
)

// copy sends the host the paths of the closure that it lacks. The host keeps
// each path that arrives whole, so a copy that was cut is taken up again.
func (d *deploy) copy(ctx context.Context, missing []string, total int64) error {
	unpack := []string{"cat"}
	far := total > laneBlock && d.isFar()
	if far && d.facts["zstd"] != nil {
		unpack = []string{"zstd", "-dc"}
	} else if far && d.facts["gzip"] != nil {
		unpack = []string{"gzip", "-dc"}
	}
	root := d.Path
	if d.Action == DryActivate {
		root = ""
	}

	stream, sink := io.Pipe()
	exportCtx, cancel := context.WithCancel(ctx)
	exported := make(chan error, 1)
	go func() {
		err := d.export(exportCtx, missing, unpack[0], sink)
		exported <- err
		sink.CloseWithError(err)
	}()
	var err error
	if far && total > laneThreshold {
		err = d.sendInLanes(ctx, stream, append([]string{root}, unpack...))
	} else {
		_, err = d.host.call(ctx, stream, append([]string{"receive", root}, unpack...)...)
	}
	defer cancel()
	defer stream.Close()
	select {
	case failed := <-exported:
		if failed != nil {
			return fmt.Errorf("reading the store: %w", failed)
		}
	default:
	}
	if err != nil {
		return fmt.Errorf("copying: %w", err)
	}
	return nil
}

func (d *deploy) isFar() bool {
	// A master of the system's ssh does not survive a global request.
	if d.host.Info().SystemSSH != "" {
		return true
	}
	for range 2 {
		start := time.Now()
		if _, _, err := d.host.SSH().SendRequest("keepalive@openssh.com", true, nil); err != nil || time.Since(start) < farRoundTrip {
			return false
		}
	}
	return true
}

func (d *deploy) export(ctx context.Context, paths []string, compression string, to io.WriteCloser) (err error) {
	switch compression {
	case "zstd":
		to, err = zstd.NewWriter(to, zstd.WithEncoderLevel(zstd.SpeedFastest))
	case "gzip":
		to, err = gzip.NewWriterLevel(to, gzip.BestSpeed)
	}
	if err != nil {
		return err
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "nix-store", append([]string{"--export"}, paths...)...)
	cmd.Stdout, cmd.Stderr = counted{to, d.Sent}, &stderr
	if err := cmd.Run(); err != nil {
		return explained(err, stderr.Bytes())
	}
	return to.Close()
}

type counted struct {
	io.Writer
	add func(int)
}

func (c counted) Write(p []byte) (int, error) {
	if c.add != nil {
		c.add(len(p))
	}
	return c.Writer.Write(p)
}

// sendInLanes deals the stream out over several logins, since Nix takes paths
// only in order. Where a login would cost a prompt, or is refused, the lane is a
// further channel of the first.
func (d *deploy) sendInLanes(ctx context.Context, stream io.Reader, receive []string) error {
	folder := "/tmp/sshure-lanes-" + rand.Text()
	lanesCtx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var group errgroup.Group
	queues := make([]chan []byte, lanes)
	for i := range queues {
		queues[i] = make(chan []byte, 2)
		group.Go(func() error {
			via := d.host
			if i > 0 && !via.Info().Interactive {
				same := via.Host()
				same.HostKey = via.Info().HostKey
				if conn, err := via.Client().LoginHost(lanesCtx, same); err == nil {
					defer conn.Close()
					via.Conn = conn
				}
			}
			_, err := via.call(lanesCtx, &queueReader{ctx: lanesCtx, queue: queues[i]}, "lane", folder, strconv.Itoa(firstLane+i))
			return err
		})
	}
	go deal(lanesCtx, stream, queues)
	_, err := d.host.call(ctx, nil, slices.Concat([]string{"gather", folder}, receive)...)
	if err == nil {
		return group.Wait()
	}
	stop(err)
	_ = group.Wait() // the lanes only report that they were stopped
	return err
}

// deal gives each queue a block in turn, after a line with its length.
func deal(ctx context.Context, stream io.Reader, queues []chan []byte) {
	defer func() {
		for _, queue := range queues {
			close(queue)
		}
	}()
	for i := 0; ; i++ {
		block := make([]byte, laneBlock)
		n, _ := io.ReadFull(stream, block)
		if n == 0 {
			return
		}
		select {
		case queues[i%len(queues)] <- append(fmt.Appendf(nil, "%d\n", n), block[:n]...):
		case <-ctx.Done():
			return
		}
	}
}

type queueReader struct {
	ctx   context.Context
	queue <-chan []byte
	rest  []byte
}

func (r *queueReader) Read(p []byte) (int, error) {
	if len(r.rest) == 0 {
		select {
		case r.rest = <-r.queue:
		case <-r.ctx.Done():
		}
	}
	if len(r.rest) == 0 {
		return 0, io.EOF
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}
