package nixos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// A channel carries 2 MiB each round trip. From about here on that is less than
// we can compress.
const farRoundTrip = 10 * time.Millisecond

// copy sends the host the paths of the closure that it lacks. The host keeps each
// path that arrives whole, so a copy that was cut is taken up again.
func (d *deploy) copy(ctx context.Context, missing []string) error {
	if len(missing) == 0 {
		return nil
	}
	export, err := startExport(ctx, missing)
	if err != nil {
		return err
	}
	d.result.Bytes = export.size
	d.say(fmt.Sprintf("copying %d paths, %.1f MiB", len(missing), float64(export.size)/(1<<20)))
	err = d.send(ctx, export, missing)
	// An export that failed by itself is why the host found the stream cut short.
	if failed := export.stop(); err != nil {
		return cmp.Or(failed, fmt.Errorf("copying: %w", err))
	}
	return nil
}

func (d *deploy) send(ctx context.Context, export *export, paths []string) (err error) {
	far := export.size > laneBlock && d.host.Info().RoundTrip >= farRoundTrip
	tool := ""
	if far && d.facts["zstd"] != nil {
		tool = "zstd"
	} else if far && d.facts["gzip"] != nil {
		tool = "gzip"
	}
	stream := compress(counted{export, d.Sent}, tool)
	defer stream.Close()
	var answer string
	if args := append([]string{d.Path, tool}, paths...); far && export.size > laneThreshold {
		answer, err = d.sendInLanes(ctx, stream, args)
	} else {
		answer, err = d.host.call(ctx, stream, append([]string{"receive"}, args...)...)
	}
	// Nix takes a stream that ends between two paths for a whole one.
	if err == nil && len(answer) != export.answer {
		return errors.New("the host did not take every path")
	}
	return err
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
