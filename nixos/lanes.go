package nixos

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// A far copy of more than this repays the logins for its lanes.
	laneThreshold = 32 << 20
	// host.sh reads lanes on these descriptors.
	firstLane, lanes = 3, 6
	laneBlock        = 1 << 20
)

// sendInLanes deals the stream out over several logins, since Nix takes paths
// only in order. Where a login would cost a prompt, or is refused, the lane is a
// further channel of the first.
func (d *deploy) sendInLanes(ctx context.Context, stream io.Reader, args []string) (answer string, err error) {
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
	answer, err = d.host.call(lanesCtx, nil, append([]string{"gather", folder}, args...)...)
	if err == nil {
		return answer, group.Wait()
	}
	stop(err)
	_ = group.Wait() // the lanes only report that they were stopped
	return "", err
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
