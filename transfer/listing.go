package transfer

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
)

// The flavors of list.sh that the rest of a transfer tells apart.
const (
	flavorGNU  = "gnu"  // GNU find and, for a destination, tar, which keep nanoseconds
	flavorBare = "bare" // no stat: sizes, times and modes are unknown
)

var errListing = errors.New("the host's listing makes no sense")

// tools is what a host has to work with.
type tools struct {
	flavor string
	gzip   bool // it has gzip, and the link is long enough to use it
}

// readListing parses the output of list.sh.
func (t *tree) readListing(r io.Reader) (tools, error) {
	buffered := bufio.NewReaderSize(r, 2*maxName)
	var header [6]string
	for i := range header {
		field, err := buffered.ReadSlice(0)
		if err != nil {
			return tools{}, errListing
		}
		header[i] = string(field[:len(field)-1])
	}
	has := tools{flavor: header[0], gzip: header[1] == "true"}
	if now, ok := parseTime(header[2]); ok {
		t.now = now
	}
	t.uid, _ = strconv.Atoi(header[3]) // without id, permissions will tell
	t.coarse, t.home, t.real = has.flavor != flavorGNU, cmp.Or(header[4], "/"), header[5]

	var err error
	if r = buffered; has.gzip && t.real != "" {
		r, err = gzip.NewReader(buffered)
	}
	if err == nil {
		err = t.readRecords(r)
	}
	return has, err
}

func (t *tree) readRecords(r io.Reader) error {
	var end []byte
	scanner := bufio.NewScanner(r)
	scanner.Buffer(make([]byte, 64<<10), 0)
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if at := bytes.Index(data, end); at >= 0 {
			return at + len(end), data[:at], nil
		} else if atEOF && len(data) > 0 {
			return 0, nil, errListing
		}
		return 0, nil, nil
	})
	recordEnd, linkEnd := []byte("//\n"), []byte("\n\x00")
	for end = recordEnd; scanner.Scan(); end = recordEnd {
		record := scanner.Text()
		if name, isLink := strings.CutPrefix(record, "> "); isLink {
			name = strings.TrimPrefix(name, "./")
			if end = linkEnd; !scanner.Scan() || len(scanner.Bytes()) > maxName {
				return errors.Join(errListing, scanner.Err())
			}
			if e := t.entries[name]; e.isLink() && t.room >= 0 {
				e.link = scanner.Text()
				t.entries[name], t.room = e, t.room-len(e.link)
			}
			continue
		}
		name, e, ok := parseRecord(record)
		if !ok {
			return fmt.Errorf("%w: %.200q", errListing, record)
		}
		if !t.exists() {
			name = "."
		}
		if err := t.add(strings.TrimPrefix(name, "./"), e); err != nil {
			return err
		}
	}
	return scanner.Err()
}

func parseRecord(record string) (name string, e entry, ok bool) {
	var fields [5]string
	for i := range fields {
		if fields[i], record, ok = strings.Cut(record, " "); !ok {
			return "", e, false
		}
	}
	if e.mode, ok = parseMode(fields[0]); !ok {
		return "", e, false
	}
	if e.size = -1; fields[1] == "-" {
		return record, e, true
	}
	size, sizeErr := strconv.ParseUint(fields[1], 10, 56)
	uid, uidErr := strconv.ParseUint(fields[3], 10, 32)
	gid, gidErr := strconv.ParseUint(fields[4], 10, 32)
	e.size, e.uid, e.gid = int64(size), int(uid), int(gid)
	e.mtime, ok = parseTime(fields[2])
	return record, e, ok && sizeErr == nil && uidErr == nil && gidErr == nil
}

// parseMode reads a mode as ls -l shows it.
func parseMode(text string) (mode fs.FileMode, ok bool) {
	if len(text) < 10 {
		return 0, false
	}
	switch text[0] {
	case '-', 'f':
	case 'd':
		mode = fs.ModeDir
	case 'l':
		mode = fs.ModeSymlink
	default:
		mode = fs.ModeIrregular
	}
	for i, c := range []byte(text[1:10]) {
		if c != '-' && c != 'S' && c != 'T' {
			mode |= 0o400 >> i
		}
		if c == 's' || c == 'S' || c == 't' || c == 'T' {
			mode |= extraBits[i/3]
		}
	}
	return mode, true
}

// parseTime reads seconds since 1970, perhaps with a fraction.
func parseTime(text string) (time.Time, bool) {
	whole, fraction, _ := strings.Cut(text, ".")
	seconds, err := strconv.ParseInt(whole, 10, 48)
	nanos, nanosErr := strconv.ParseUint((fraction + "000000000")[:9], 10, 32)
	return time.Unix(seconds, int64(nanos)), err == nil && nanosErr == nil
}
