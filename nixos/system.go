// Package nixos deploys NixOS systems without locking their owner out.
//
// [Build] or [Open] gives a [System] in this computer's store, through the
// user's own Nix and its settings. [Deploy] copies what a host lacks, activates
// the system under package access's guard, and makes it the boot default only
// after a new login has worked. [Rollback] does the same for the generation
// before. [ReadNixOps] and [Import] bring in what NixOps knows of its machines.
package nixos

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Module is a NixOS module for hosts whose sshd takes only declared keys.
//
//go:embed module.nix
var Module string

// A System is a NixOS system in this computer's Nix store.
type System struct {
	// Path is its store path. Where NIX_REMOTE names another store, it is not
	// on this computer's disk.
	Path    string
	closure []string

	mu      sync.Mutex
	answers map[string]string
}

// ask runs one of Nix's programs on the system's paths, which never change. So
// a fleet shares one answer.
func (s *System) ask(ctx context.Context, program string, args ...string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	question := strings.Join(args, "\x00")
	if _, known := s.answers[question]; !known {
		answer, err := nix(ctx, nil, program, args...)
		if err != nil {
			return "", err
		}
		s.answers[question] = answer
	}
	return s.answers[question], nil
}

// storeName returns what follows the hash of a store path, or of a file within one.
func storeName(path string) (name string, ok bool) {
	const hashLength = 32
	for rest := path; rest != ""; {
		_, rest, _ = strings.Cut(rest, "/")
		hash, name, _ := strings.Cut(rest, "-")
		if len(hash) == hashLength && strings.Trim(hash, "0123456789abcdfghijklmnpqrsvwxyz") == "" {
			return name, true
		}
	}
	return "", false
}

// Open returns the system at a store path, or at a link to one such as ./result.
func Open(ctx context.Context, path string) (*System, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	// Nix would take a file within a store path for the whole of it.
	if name, inStore := storeName(path); strings.Contains(name, "/") {
		return nil, fmt.Errorf("%s is not a NixOS system: it is only part of a store path", path)
	} else if !inStore {
		out, err := nix(ctx, nil, "nix-store", "--query", "--outputs", path)
		if err != nil {
			return nil, fmt.Errorf("%s is not a NixOS system: %w", path, err)
		}
		path = strings.TrimSpace(out)
	}
	system := &System{Path: path, answers: map[string]string{}}
	var group errgroup.Group
	group.Go(func() error {
		_, err := nix(ctx, nil, "nix", "store", "ls", path+"/bin/switch-to-configuration")
		return err
	})
	out, err := nix(ctx, nil, "nix-store", "--query", "--requisites", path)
	notSystem := group.Wait()
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	} else if notSystem != nil {
		return nil, fmt.Errorf("%s is not a NixOS system: %w", path, notSystem)
	}
	system.closure = strings.Fields(out)
	return system, nil
}

// Build builds the entry called name in a flake's nixosConfigurations, unless
// flake names one itself, as in ".#web". Nix's own messages go to log.
func Build(ctx context.Context, flake, name string, log io.Writer) (*System, error) {
	flake, named, _ := strings.Cut(flake, "#")
	if named != "" {
		name = strings.Trim(strings.TrimPrefix(named, "nixosConfigurations."), `"`)
	}
	if name == "" || strings.Contains(name, `"`) {
		return nil, fmt.Errorf("%q cannot name an entry of nixosConfigurations", name)
	}
	target := fmt.Sprintf(`%s#nixosConfigurations."%s".config.system.build.toplevel`, flake, name)
	out, err := nix(ctx, log, "nix", "build", "--no-link", "--json", "--", target)
	if err != nil {
		return nil, fmt.Errorf("building %s#%s: %w", flake, name, err)
	}
	var built []struct{ Outputs struct{ Out string } }
	if err := json.Unmarshal([]byte(out), &built); err != nil || len(built) != 1 || built[0].Outputs.Out == "" {
		return nil, fmt.Errorf("building %s#%s: Nix named no result", flake, name)
	}
	return Open(ctx, built[0].Outputs.Out)
}

// nix runs one of Nix's programs here. Its messages go to log, or else into the error.
func nix(ctx context.Context, log io.Writer, program string, args ...string) (string, error) {
	if program == "nix" {
		args = append([]string{"--extra-experimental-features", "nix-command flakes"}, args...)
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if log != nil {
		cmd.Stderr = log
	}
	err := cmd.Run()
	return stdout.String(), explained(err, stderr.Bytes())
}

// explained returns a failed program's own message, if it left one.
func explained(err error, stderr []byte) error {
	if message := strings.TrimSpace(string(stderr)); err != nil && message != "" {
		return errors.New(strings.TrimPrefix(message, "error: "))
	}
	return err
}
