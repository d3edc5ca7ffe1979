package transfer

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"time"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/capped"
	"github.com/sshure/sshure/internal/remote"
)

//go:embed write.sh
var writeScript string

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
		it.uid, it.gid = sftpEntry(old).uid, sftpEntry(old).gid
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
	content := capped.Buffer{Limit: maxRead}
	cmd := conn.Shell(ctx, `export LC_ALL=C; line=$(ls -lnLd "$1") && printf %.10s "$line" && { [ ! -f "$1" ] || exec cat "$1"; }`, name)
	cmd.Sudo, cmd.Stdout = options.Sudo, &content
	err = cmd.Run()
	exit, failed := errors.AsType[*sshure.ExitError](err)
	switch {
	case failed && (bytes.HasSuffix(exit.Stderr, []byte("No such file or directory\n")) || bytes.HasSuffix(exit.Stderr, []byte("Not a directory\n"))):
		return nil, 0, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	case failed:
		return nil, 0, complaint(err)
	case err != nil:
		return readBySFTP(ctx, conn, name, options, err)
	}
	mode, ok := parseMode(string(content.Data[:min(10, len(content.Data))]))
	if !ok || !mode.IsRegular() {
		return nil, 0, fmt.Errorf("%s is not a regular file", name)
	}
	return content.Data[10:], mode, nil
}

func readBySFTP(ctx context.Context, conn *sshure.Conn, name string, options Options, why error) ([]byte, fs.FileMode, error) {
	files, err := sftpInstead(ctx, conn, options.Sudo, why)
	if err != nil {
		return nil, 0, err
	}
	defer files.close()
	info, err := files.Stat(name)
	if err != nil {
		return nil, 0, fmt.Errorf("%s: %w", name, sftpError(ctx, err))
	} else if !info.Mode().IsRegular() {
		return nil, 0, fmt.Errorf("%s is not a regular file", name)
	}
	content := capped.Buffer{Limit: maxRead}
	if err := files.read(name, &content); err != nil {
		return nil, 0, sftpError(ctx, err)
	}
	return content.Data, info.Mode() & modeBits, nil
}
