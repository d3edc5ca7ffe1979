package transfer

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/internal/remote"
)

//go:embed list.sh
var listScript string

// A shell is a host that runs commands.
type shell struct {
	conn    *sshure.Conn
	options Options
	tools
}

func (s *shell) close() {}

func (s *shell) command(ctx context.Context, conn *sshure.Conn, script string, args ...string) *sshure.Cmd {
	cmd := conn.Shell(ctx, script, args...)
	cmd.Sudo = s.options.Sudo
	return cmd
}

func (s *shell) list(ctx context.Context, root string, only []string, why purpose) (*tree, error) {
	// A listing outgrows TCP's first window, and shrinks to a fifth.
	args := []string{string(why), strconv.FormatBool(s.far()), root}
	if only != nil && len(only) <= 200 {
		args = append(args, "./"+newStageName()) // with no name at all, everything is listed
		for _, name := range only {
			args = append(args, "./"+name)
		}
	}
	return listTree(root, func(t *tree) error {
		readErr := errListing
		err := stream(s.command(ctx, s.conn, remote.Compact(listScript), args...), func(r io.Reader) error {
			s.tools, readErr = t.readListing(r)
			return readErr
		})
		switch exit, _ := errors.AsType[*sshure.ExitError](err); {
		case exit == nil:
			return err
		case exit.Code == 4:
			program := escape.Line(strings.TrimSpace(string(exit.Stderr)))
			return &sshure.NeedError{Diagnosis: sshure.Diagnosis{
				Cause: sshure.CommandMissing, Certain: true,
				Message: "the host has neither " + program + " nor SFTP", Fix: "install " + program + " on the host",
			}}
		case exit.Code == 1 && why == toAdd && readErr == nil:
			t.partial = true
			return nil
		}
		return fmt.Errorf("listing %q: %w", root, s.explainRead(err))
	})
}

// stream runs cmd and has read consume its output. The command's own failure
// counts before read's, which it usually causes.
func stream(cmd *sshure.Cmd, read func(io.Reader) error) error {
	output, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	if err = read(output); err == nil {
		_, _ = io.Copy(io.Discard, io.LimitReader(output, 1<<20)) // tar's padding
	}
	_ = output.Close()
	waitErr := cmd.Wait()
	if err != nil && errors.Is(waitErr, io.ErrClosedPipe) {
		return err
	}
	return cmp.Or(waitErr, err)
}

// explainRead gives the cause of a script's failure to read, and the fix if it has one.
func (s *shell) explainRead(err error) error {
	if exit, ok := errors.AsType[*sshure.ExitError](err); ok && !s.options.Sudo && deniedText.Match(exit.Stderr) {
		return fmt.Errorf("%w; use --sudo, or a user who may read it", complaint(err))
	}
	return complaint(err)
}

// complaint puts a failed script's first words in place of its status. Later
// lines only say that it gave up.
func complaint(err error) error {
	if exit, ok := errors.AsType[*sshure.ExitError](err); ok && len(exit.Stderr) > 0 {
		line, _, _ := strings.Cut(strings.TrimSpace(string(exit.Stderr)), "\n")
		return errors.New(escape.Line(line[:min(len(line), 500)]))
	}
	return err
}
