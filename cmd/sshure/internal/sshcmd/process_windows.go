package sshcmd

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
)

const canBackground = false

// become runs a program in our place, since Windows cannot replace a process.
func become(path string, args []string) (int, error) {
	cmd := exec.Command(path, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode(), nil
	}
	return 0, err
}

func background(context.Context, string) (int, error) { return 0, errors.ErrUnsupported }

type parent struct{}

func meetParent(*string) (*parent, error) { return nil, nil }

func (*parent) release(bool) {}

type patient struct{ io.ReadWriter }
