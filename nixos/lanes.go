package nixos

import (
	"bytes"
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
	first := make(chan io.Reader, 1)
	first <- stream
	for i, turn := 0, first; i < lanes; i++ {
		blocks := &lane{ctx: lanesCtx, turn: turn, next: make(chan io.Reader, 1)}
		if i == lanes-1 {
			blocks.next = first
		}
		turn = blocks.next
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
			_, err := via.call(lanesCtx, blocks, "lane", folder, strconv.Itoa(firstLane+i))
			if err != nil {
				// If the import is what failed, its own message is on the way.
				time.AfterFunc(3*time.Second, func() { stop(err) })
			}
			return err
		})
	}
	answer, err = d.host.call(lanesCtx, nil, append([]string{"gather", folder}, args...)...)
	if err == nil {
		return answer, group.Wait()
	}
	stop(err)
	_ = group.Wait() // the lanes only report that they were stopped
	return "", err
}

// A lane reads a block of the stream whenever that comes round to it, and gives
// the block after a line with its length.
type lane struct {
	ctx        context.Context
	turn, next chan io.Reader
	block      bytes.Buffer
}

func (l *lane) Read(p []byte) (int, error) {
	if l.block.Len() == 0 {
		select {
		case stream := <-l.turn:
			const head = "%7d\n"
			fmt.Fprintf(&l.block, head, 0)
			n, _ := io.CopyN(&l.block, stream, laneBlock) // The host finds a stream that is cut short.
			copy(l.block.Bytes(), fmt.Sprintf(head, n))
			if l.next <- stream; n == 0 {
				l.block.Reset()
			}
		case <-l.ctx.Done():
		}
	}
	return l.block.Read(p)
}
