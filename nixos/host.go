package nixos

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/bounded"
	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/internal/remote"
)

var (
	//go:embed paths.sh
	pathsScript string
	//go:embed host.sh
	hostScript string
	//go:embed oneshot.sh
	oneShotScript string
	//go:embed switch.sh
	switchScript string
)

// maxAnswer is far above a list of all the paths of a system.
const maxAnswer = 64 << 20

// A host runs the functions of host.sh.
type host struct {
	*sshure.Conn
	sudo bool
}

func (h host) call(ctx context.Context, stdin io.Reader, function ...string) (string, error) {
	cmd := h.Shell(ctx, remote.Compact(pathsScript+hostScript), function...)
	cmd.Stdin, cmd.Sudo = stdin, h.sudo
	out, err := bounded.Output(cmd, maxAnswer)
	if exit, ok := errors.AsType[*sshure.ExitError](err); ok {
		err = explained(err, []byte(escape.Text(string(exit.Stderr))))
	}
	return string(out), err
}

// facts are the values on lines that start with a name.
type facts map[string][]string

// parseFacts reads the lines of text that start with prefix.
func parseFacts(text, prefix string) facts {
	f := facts{}
	for line := range strings.Lines(text) {
		if line, ok := strings.CutPrefix(line, prefix); ok {
			name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
			f[name] = append(f[name], escape.Line(value))
		}
	}
	return f
}

func (f facts) one(name string) string { return strings.Join(f[name], " ") }

func (h host) survey(ctx context.Context, system *System) (facts, error) {
	out, err := h.call(ctx, strings.NewReader(strings.Join(system.closure, "\n")), "survey", system.Path)
	return parseFacts(out, ""), err
}

func (h host) previous(ctx context.Context) (generation, system string, err error) {
	out, err := h.call(ctx, nil, "previous")
	if generation, system, _ = strings.Cut(escape.Line(strings.TrimSpace(out)), " "); err == nil && system == "" {
		err = fmt.Errorf("generation %s is not in the host's store", generation)
	}
	return generation, system, err
}

func (h host) health(ctx context.Context) (running string, failedUnits []string, err error) {
	out, err := h.call(ctx, nil, "health")
	running, units, _ := strings.Cut(escape.Text(out), "\n")
	return running, strings.Fields(units), err
}
