package nixos

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"
)

const (
	// A channel carries 2 MiB each round trip. From about here on that is less
	// than we can compress.
	farRoundTrip = 10 * time.Millisecond
	// A far copy of more than this repays the logins for its lanes.
	laneThreshold = 32 << 20
	// host.sh reads lanes on these descriptors.
	firstLane, lanes = 3, 6
	laneBlock        = 1 << 20
)

// copy sends the host the paths of the closure that it lacks. The host keeps
// each path that arrives whole, so a copy that was cut is taken up again.
func (d *deploy) copy(ctx context.Context, missing []string, total int64) error {
	far := total > laneBlock && d.isFar()
	tool := ""
	if far && d.facts["zstd"] != nil {
		tool = "zstd"
	} else if far && d.facts["gzip"] != nil {
		tool = "gzip"
	}
	root := d.Path
	if d.Action == DryActivate {
		root = ""
	}

	var stderr bytes.Buffer
	export := exec.CommandContext(ctx, "nix-store", append([]string{"--export"}, missing...)...)
	export.Stderr = &stderr
	archive, err := export.StdoutPipe()
	if err == nil {
		err = export.Start()
	}
	if err != nil {
		return err
	}
	stream := compress(counted{archive, d.Sent}, tool)
	if far && total > laneThreshold {
		err = d.sendInLanes(ctx, stream, root, tool)
	} else {
		_, err = d.host.call(ctx, stream, "receive", root, tool)
	}
	stream.Close()
	// An export that failed by itself is why the host found the stream cut short.
	_ = export.Process.Kill()
	if failed := export.Wait(); err != nil && export.ProcessState.ExitCode() > 0 {
		return fmt.Errorf("reading the store: %w", explained(failed, stderr.Bytes()))
	} else if err != nil {
		return fmt.Errorf("copying: %w", err)
	}
	return nil
}

func (d *deploy) isFar() bool {
	// A master of the system's ssh does not survive a global request.
	if d.host.Info().SystemSSH != "" {
		return true
	}
	// One slow answer may be a busy processor.
	for range 3 {
		start := time.Now()
		if _, _, err := d.host.SSH().SendRequest("keepalive@openssh.com", true, nil); err != nil || time.Since(start) < farRoundTrip {
			return false
		}
	}
	return true
}

// compress returns archive as tool would pack it, or as it is if tool is empty.
func compress(archive io.Reader, tool string) io.ReadCloser {
	if tool == "" {
		return io.NopCloser(archive)
	}
	stream, sink := io.Pipe()
	go func() {
		var packer io.WriteCloser
		var err error
		if tool == "zstd" {
			packer, err = zstd.NewWriter(sink, zstd.WithEncoderLevel(zstd.SpeedFastest))
		} else {
			packer, err = gzip.NewWriterLevel(sink, gzip.BestSpeed)
		}
		if err == nil {
			_, err = io.Copy(packer, archive)
			err = cmp.Or(err, packer.Close())
		}
		sink.CloseWithError(err)
	}()
	return stream
}

type counted struct {
	io.Reader
	add func(int)
}

func (c counted) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	if c.add != nil {
		c.add(n)
	}
	return n, err
}

// sendInLanes deals the stream out over several logins, since Nix takes paths
// only in order. Where a login would cost a prompt, or is refused, the lane is a
// further channel of the first.
func (d *deploy) sendInLanes(ctx context.Context, stream io.Reader, root, tool string) error {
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
			if err != nil {
				// If the import is what failed, its own message is on the way.
				time.AfterFunc(3*time.Second, func() { stop(err) })
			}
			return err
		})
	}
	go deal(lanesCtx, stream, queues)
	_, err := d.host.call(lanesCtx, nil, "gather", folder, root, tool)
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
