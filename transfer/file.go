package transfer

import (
	"bufio"
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/capped"
	"github.com/sshure/sshure/internal/remote"
)

//go:embed write.sh
var writeScript string

// readScript prints a line with a file's mode and size, and then its content.
const readScript = `export LC_ALL=C; set -ef; line=$(ls -lnLd "$1"); set -- "$1" $line; echo "$2 $6"; [ ! -f "$1" ] || exec cat "$1"`

var missingText = regexp.MustCompile(`(No such file or directory|Not a directory)\n$`)

// maxRead is the largest file that [ReadFile] takes into memory.
const maxRead = 256 << 20

// WriteFile replaces the file name on the host with data, whole or not at all,
// and makes missing folders. A file that is replaced keeps its owner. Of the
// options, Sudo applies. data appears on no command line, and is readable by
// others only as mode allows.
func WriteFile(ctx context.Context, conn *sshure.Conn, name string, data []byte, mode fs.FileMode, options Options) error {
	name, err := resolveOnHost(ctx, conn, name, options)
	if err != nil {
		return err
	}
	it := item{entry: entry{mode: mode, size: int64(len(data)), mtime: time.Now()}, name: path.Base(name)}
	stage := newStageName()
	cmd := conn.Shell(ctx, remote.Compact(writeScript), name, stage, strconv.FormatInt(it.unixMode(), 8), strconv.Itoa(len(data)))
	cmd.Sudo, cmd.Stdin = options.Sudo, bytes.NewReader(data)
	if err = cmd.Run(); err == nil {
		return nil
	}
	files, err := sftpInstead(ctx, conn, options.Sudo, explainWrite(err, path.Dir(name), options.Sudo))
	if err != nil {
		return err
	}
	defer files.close()
	if old, err := files.Stat(name); err == nil {
		it.uid, it.gid = entryOf(old).uid, entryOf(old).gid
	}
	dst := sftpFolder{files.Client, path.Dir(name)}
	it.staged = stage + "/" + it.name
	p := &plan{stage: stage, moves: map[string][]string{".": {it.name}}}
	if err = files.MkdirAll(dst.root); err == nil {
		err = p.apply(ctx, dst, 1, func([]item) error { return dst.write(it, bytes.NewReader(data)) })
	}
	return sftpWriteError(ctx, dst.root, err)
}

// ReadFile returns the content and mode of the file name on the host, which may
// be up to 256 MiB long. If there is no such file, the error wraps
// [fs.ErrNotExist]. Of the options, Sudo applies.
func ReadFile(ctx context.Context, conn *sshure.Conn, name string, options Options) ([]byte, fs.FileMode, error) {
	name, err := resolveOnHost(ctx, conn, name, options)
	if err != nil {
		return nil, 0, err
	}
	var content memoryFile
	cmd := conn.Shell(ctx, readScript, name)
	cmd.Sudo = options.Sudo
	err = stream(cmd, func(r io.Reader) error {
		buffered := bufio.NewReader(r)
		line, _ := buffered.ReadSlice('\n')
		modeText, sizeText, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
		mode, ok := parseMode(modeText)
		if !ok {
			return errListing
		}
		size, _ := strconv.ParseInt(sizeText, 10, 64) // a device has none
		return content.fill(name, entry{mode: mode, size: size}, func(w io.Writer) error {
			_, err := io.Copy(w, buffered)
			return err
		})
	})
	switch exit, failed := errors.AsType[*sshure.ExitError](err); {
	case failed && missingText.Match(exit.Stderr):
		err = fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	case failed:
		err = complaint(err)
	case err != nil:
		err = content.fillBySFTP(ctx, conn, name, options.Sudo, err)
	}
	if err != nil {
		return nil, 0, err
	}
	return content.Data, content.mode, nil
}

type memoryFile struct {
	capped.Buffer
	mode fs.FileMode
}

// fill has read write the content of the file e, unless that is too much.
func (f *memoryFile) fill(name string, e entry, read func(io.Writer) error) error {
	if !e.mode.IsRegular() {
		return fmt.Errorf("%s is not a regular file", name)
	} else if e.size > maxRead {
		return fmt.Errorf("%s is larger than the limit of %d MiB", name, maxRead>>20)
	}
	f.Buffer, f.mode = capped.Buffer{Limit: maxRead, Data: make([]byte, 0, max(e.size, 0))}, e.mode
	return read(f)
}

func (f *memoryFile) fillBySFTP(ctx context.Context, conn *sshure.Conn, name string, sudo bool, why error) error {
	files, err := sftpInstead(ctx, conn, sudo, why)
	if err != nil {
		return err
	}
	defer files.close()
	info, err := files.Stat(name)
	if err != nil {
		return fmt.Errorf("%s: %w", name, sftpError(ctx, err))
	}
	return sftpError(ctx, f.fill(name, entryOf(info), func(w io.Writer) error { return files.read(name, w) }))
}
