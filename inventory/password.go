package inventory

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/capped"
	"github.com/sshure/sshure/internal/textfile"
)

// maxSecretFile bounds a key file and the output of a password_command.
const maxSecretFile = 1 << 20

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// readPassword returns the Secret that a password_* key describes. A source
// that fails does so only when a login needs it: a key may well get in first.
func readPassword(r *reader, p pair, dir string) sshure.Secret {
	source, key, at := r.text(p.value, p.name), p.name, p.key.at()
	var fetch sshure.Secret
	switch {
	case source == "":
		r.fail(p.key, "%s is empty", key)
	case key == "password_file":
		path := localPath(dir, source)
		fetch = func(context.Context) (string, error) { return textfile.Secret(path) }
	case key == "password_command":
		fetch = passwordCommand(localPath(dir, "."), source)
	case variableName.MatchString(source):
		fetch = passwordVariable(source)
	default:
		// The value is not shown, since it may be the password itself.
		r.fail(p.key, "password_env must be the bare name of a variable")
	}
	return once(func(ctx context.Context) (string, error) {
		password, err := fetch(ctx)
		if err == nil && password == "" {
			err = errors.New("the password is empty")
		}
		if err != nil {
			return "", fmt.Errorf("%s: %s: %w", at, key, err)
		}
		return password, nil
	})
}

// withoutPasswordFiles leaves out those of a folder's files that another names
// as a password_file. Read as a list, the password would be shown, and looked up
// in DNS, as a host's name.
func withoutPasswordFiles(files []string) []string {
	if len(files) < 2 {
		return files
	}
	secret := map[string]bool{}
	for _, file := range files {
		// A fault in the file is reported when its hosts are read.
		text, _ := textfile.Read(file, maxFileSize)
		if !bytes.Contains(text, []byte("password_file")) {
			continue
		}
		root, _ := parseOne(file, string(text))
		for _, p := range append(root.get("hosts").pairs(), pair{value: root.get("defaults")}) {
			if path := p.value.get("password_file"); !path.isNull() {
				secret[localPath(filepath.Dir(file), path.raw.Value)] = true
			}
		}
	}
	return slices.DeleteFunc(files, func(file string) bool { return secret[localPath("", file)] })
}

// once lets the hosts that share a source share one answer from it.
func once(fetch sshure.Secret) sshure.Secret {
	var (
		password string
		err      error
		answered bool
	)
	turn := make(chan struct{}, 1)
	return func(ctx context.Context) (string, error) {
		select {
		case turn <- struct{}{}:
			defer func() { <-turn }()
		case <-ctx.Done():
			return "", ctx.Err()
		}
		if !answered {
			password, err = fetch(ctx)
			answered = err == nil || ctx.Err() == nil
		}
		return password, err
	}
}

// withheld is the part of the process's environment that children must not
// inherit. Like the environment it is global, so a second Load finds it too.
var withheld struct {
	sync.Mutex
	values map[string]string
}

func passwordVariable(name string) sshure.Secret {
	withheld.Lock()
	defer withheld.Unlock()
	var err error
	if value, set := os.LookupEnv(name); set {
		if withheld.values == nil {
			withheld.values = map[string]string{}
		}
		withheld.values[name], err = value, os.Unsetenv(name)
	}
	value := withheld.values[name]
	if value == "" {
		err = fmt.Errorf("the variable %s is not set", name)
	}
	return func(context.Context) (string, error) { return value, err }
}

func passwordCommand(dir, command string) sshure.Secret {
	return func(ctx context.Context) (string, error) {
		shell, flag := "/bin/sh", "-c"
		if runtime.GOOS == "windows" {
			shell, flag = "cmd", "/c"
		}
		cmd := exec.CommandContext(ctx, shell, flag, command)
		// The command may start an agent, which keeps the pipes open.
		cmd.Dir, cmd.WaitDelay = dir, time.Second
		out, complaint := capped.Buffer{Limit: maxSecretFile}, capped.Tail{Limit: 4096}
		cmd.Stdout, cmd.Stderr = &out, &complaint
		switch err := cmd.Run(); {
		case err == nil || errors.Is(err, exec.ErrWaitDelay):
			return firstLine(out.Data), nil
		case len(out.Data) > maxSecretFile/2:
			return "", fmt.Errorf("%w after it printed far more than a password; the limit is %d bytes", err, maxSecretFile)
		case len(complaint.Data) > 0:
			return "", fmt.Errorf("%w: %s", err, firstLine(complaint.Data))
		default:
			return "", err
		}
	}
}

func firstLine(text []byte) string {
	line, _, _ := strings.Cut(string(text), "\n")
	return strings.TrimSuffix(line, "\r")
}
