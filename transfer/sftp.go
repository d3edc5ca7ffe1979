package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/pkg/sftp"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/internal/remote"
)

// sftpWidth is how many files are in flight at once, which hides the round
// trips that each of them costs.
const sftpWidth = 128

// An sftpHost is a host without a shell, or without the programs for one.
type sftpHost struct {
	*sftp.Client
	stop func()
}

// sftpInstead starts SFTP if why, the failure of a command, leaves hope for it.
// Otherwise it returns why.
func sftpInstead(ctx context.Context, conn *sshure.Conn, sudo bool, why error) (*sftpHost, error) {
	hasShell := errors.Is(why, sshure.CommandMissing)
	if !hasShell && !hasNoShell(why) {
		return nil, why
	}
	var servers []server
	if hasShell {
		servers = append(servers, program(sudo))
	}
	if !sudo || conn.Target().Settings.User == "root" {
		servers = append(servers, subsystem)
	}
	for _, open := range servers {
		if h, err := startSFTP(ctx, conn, open); err == nil {
			return h, nil
		}
	}
	return nil, cmp.Or(context.Cause(ctx), why)
}

func hasNoShell(why error) bool {
	return errors.Is(why, sshure.ForcedCommand) || errors.Is(why, sshure.LoginDisabled)
}

// A server starts an SFTP server that ends with ctx, and returns its input.
type server func(ctx context.Context, conn *sshure.Conn, output io.WriteCloser) (io.WriteCloser, error)

func startSFTP(ctx context.Context, conn *sshure.Conn, open server) (*sftpHost, error) {
	// Ending the pipe is what interrupts the client's calls, even on a silent link.
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	unhook := context.AfterFunc(ctx, func() { time.AfterFunc(2*time.Second, stop) }) // time to clean up
	hello := time.AfterFunc(cmp.Or(conn.Client().LoginTimeout, 30*time.Second), stop)
	defer hello.Stop()
	r, w := io.Pipe()
	context.AfterFunc(life, func() { _ = w.Close() })
	h := &sftpHost{stop: func() { unhook(); stop() }}
	input, err := open(life, conn, w)
	if err == nil {
		h.Client, err = sftp.NewClientPipe(r, sftpInput{input}, sftp.UseConcurrentWrites(true))
	}
	if err != nil {
		h.stop()
		return nil, err
	}
	return h, nil
}

// An sftpInput reports a failed write as the client reports a failed read.
type sftpInput struct{ io.WriteCloser }

func (w sftpInput) Write(p []byte) (int, error) {
	n, err := w.WriteCloser.Write(p)
	if err != nil {
		return n, sftp.ErrSSHFxConnectionLost
	}
	return n, nil
}

// subsystem is the server that sshd offers.
func subsystem(ctx context.Context, conn *sshure.Conn, output io.WriteCloser) (io.WriteCloser, error) {
	channel, err := remote.StartSFTP(ctx, conn.OpenSession)
	if err != nil {
		return nil, err
	}
	go func() {
		_, _ = io.Copy(output, channel)
		_ = output.Close()
	}()
	return channel, nil
}

// program is OpenSSH's server run as a command, which works through sudo and
// despite noisy start-up files.
func program(sudo bool) server {
	const script = "PATH=$PATH:/usr/lib/openssh:/usr/libexec/openssh:/usr/lib/ssh:/usr/libexec/ssh:/usr/libexec:/usr/lib; exec sftp-server"
	return func(ctx context.Context, conn *sshure.Conn, output io.WriteCloser) (io.WriteCloser, error) {
		cmd := conn.Shell(context.WithoutCancel(ctx), script)
		cmd.Sudo, cmd.Stdout = sudo, output
		input, err := cmd.StdinPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { _ = input.Close() }) // cheaper than having it stopped
		go func() {
			_ = cmd.Wait() // the client notices
			_ = output.Close()
		}()
		return input, nil
	}
}

func (h *sftpHost) close() {
	h.stop()
	_ = h.Wait()
}

// sftpError escapes the server's words, and says what a lost link means.
func sftpError(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, sftp.ErrSSHFxConnectionLost), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the SFTP session was lost, so %w", sshure.ErrUnknown)
	case escape.Line(err.Error()) != err.Error():
		return errors.New(escape.Line(err.Error()))
	}
	return err
}

func (h *sftpHost) list(ctx context.Context, root string, only []string, _ purpose) (*tree, error) {
	t, err := listTree(root, func(t *tree) error {
		home, err := h.Getwd()
		if t.home, t.coarse = cmp.Or(home, "/"), true; err == nil {
			err = t.walk(ctx, h, sftpWidth, only)
		}
		if err == nil && t.isDir() {
			t.real, err = h.RealPath(root)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("listing %q: %w", root, sftpError(ctx, err))
	}
	return t, nil
}

func (h *sftpHost) readDir(ctx context.Context, name string, take func(fs.FileInfo) error) error {
	infos, err := h.ReadDirContext(ctx, name)
	for i := 0; i < len(infos) && err == nil; i++ {
		err = take(infos[i])
	}
	return err
}

func (h *sftpHost) send(ctx context.Context, p *plan) error {
	dst := sftpFolder{h.Client, p.root}
	err := h.MkdirAll(p.root)
	if err == nil {
		err = p.apply(ctx, dst, sftpWidth, func(files []item) error {
			return inParallel(ctx, sftpWidth, files, func(ctx context.Context, it item) error {
				return p.withSource(ctx, it, piece{0, it.size}, func(r io.Reader) error { return dst.write(it, r) })
			})
		})
	}
	return sftpWriteError(ctx, p.root, err)
}

func sftpWriteError(ctx context.Context, dir string, err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return notWritable(dir, false, fs.ErrPermission)
	}
	return sftpError(ctx, err)
}

func (h *sftpHost) fetch(ctx context.Context, p *plan, files []item, dst localFolder) error {
	return sftpError(ctx, inParallel(ctx, sftpWidth, files, func(_ context.Context, it item) error {
		return dst.write(it, func(file *os.File) error {
			if err := h.read(p.from.path(it.from), p.meter.counting(file)); err != nil || it.size <= oneRead {
				return err
			}
			now, err := h.Stat(p.from.path(it.from))
			if err == nil && it.rewritten(entryOf(now)) {
				return errChanged(p.from.path(it.from))
			}
			return err
		})
	}))
}

func (h *sftpHost) read(name string, w io.Writer) error {
	file, err := h.Open(name)
	if err == nil {
		_, err = file.WriteTo(w)
		err = cmp.Or(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("reading %q: %w", name, err)
	}
	return nil
}
