// Package textfile reads the files that people write by hand.
package textfile

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns the text in path without its byte order mark, and as UTF-8 if
// that mark says UTF-16. It refuses more than limit bytes.
func Read(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	// A pipe or a device has no size, and shows its own only as it is read.
	var size int64
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
		size = info.Size()
	}
	var text bytes.Buffer
	if size <= limit {
		text.Grow(int(size) + bytes.MinRead)
		if size, err = text.ReadFrom(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), limit+1)); err != nil {
			return nil, err
		}
	}
	if size > limit {
		return nil, fmt.Errorf("%s: larger than the limit of %d bytes", path, limit)
	}
	return text.Bytes(), nil
}
