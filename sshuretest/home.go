package sshuretest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// A Home is a client's home folder, with an ssh_config of its own.
//
// OpenSSH ignores $HOME, so Config ends with defaults that keep it away from
// the real ~/.ssh: the home's known_hosts and no other, and for each name given
// to Add an IdentityFile.
type Home struct {
	Dir        string   // $HOME
	Config     string   // for ssh -F
	KnownHosts string   // the file that Config names
	State      string   // $SSHURE_STATE; it does not exist at first
	Cache      string   // $XDG_CACHE_HOME
	Env        []string // the whole environment of the home's programs

	t        testing.TB
	mu       sync.Mutex
	top      string
	sections string
}

// NewHome makes a home that knows no hosts and has no agent.
func NewHome(t testing.TB) *Home {
	t.Helper()
	dir := TempDir(t)
	h := &Home{
		Dir:        dir,
		Config:     filepath.Join(dir, ".ssh", "config"),
		KnownHosts: filepath.Join(dir, ".ssh", "known_hosts"),
		State:      filepath.Join(dir, ".ssh", "sshure"),
		Cache:      filepath.Join(dir, ".cache"),
		t:          t,
	}
	h.Env = []string{
		"HOME=" + dir, "SSHURE_STATE=" + h.State, "XDG_CACHE_HOME=" + h.Cache, "TMPDIR=" + os.TempDir(),
		"PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8",
	}
	writeFile(t, h.KnownHosts, "", 0o600)
	h.Append()
	return h
}

// Add gives host a name in Config and trusts its key. The ssh_config lines go
// before the host's own address, user and key, so they win; the key is left out
// if they name an IdentityFile.
func (h *Home) Add(name string, host Host, lines ...string) {
	h.t.Helper()
	h.AddUnknown(name, host, lines...)
	h.Trust(host.endpoint().KnownHost())
}

// AddUnknown is like Add, but leaves known_hosts alone.
func (h *Home) AddUnknown(name string, host Host, lines ...string) {
	h.t.Helper()
	e := host.endpoint()
	block := append([]string{"Host " + name}, lines...)
	block = append(block, "HostName 127.0.0.1", fmt.Sprint("Port ", e.Port), "User "+e.User)
	if !sets(lines, "IdentityFile") {
		// A file that is not there stands in for ssh's default keys.
		identity := filepath.Join(h.Dir, ".ssh", "id_ed25519")
		if e.Key != nil {
			identity = e.Key.Path
		}
		block = append(block, `IdentityFile "`+identity+`"`)
	}
	h.Append(strings.Join(block, "\n  "))
}

// Append adds lines to Config, before its closing defaults.
func (h *Home) Append(lines ...string) {
	h.t.Helper()
	h.edit(func() { h.sections += joinLines(lines) })
}

// Prepend adds lines to the top of Config, where an Include belongs.
func (h *Home) Prepend(lines ...string) {
	h.t.Helper()
	h.edit(func() { h.top = joinLines(lines) + h.top })
}

func (h *Home) edit(change func()) {
	h.t.Helper()
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
	defaults := "Host *\n  UserKnownHostsFile \"" + h.KnownHosts + "\"\n  GlobalKnownHostsFile none\n"
	writeFile(h.t, h.Config, h.top+h.sections+defaults, 0o600)
}

// Trust adds a line to KnownHosts.
func (h *Home) Trust(line string) {
	h.t.Helper()
	file, err := os.OpenFile(h.KnownHosts, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	must(h.t, err)
	defer file.Close()
	_, err = file.WriteString(strings.TrimSuffix(line, "\n") + "\n")
	must(h.t, err)
}

// Setenv sets a variable for the home's programs.
func (h *Home) Setenv(name, value string) { h.Env = append(h.Env, name+"="+value) }

// WriteFile writes a private file below Dir, and returns its path.
func (h *Home) WriteFile(name, content string) string {
	h.t.Helper()
	path := filepath.Join(h.Dir, name)
	writeFile(h.t, path, content, 0o600)
	return path
}

// Command prepares a program to run in the home, without a terminal, until the
// test ends. A bare name is found by [Program].
func (h *Home) Command(name string, args ...string) *exec.Cmd {
	h.t.Helper()
	if !filepath.IsAbs(name) {
		name = Program(h.t, name)
	}
	cmd := exec.CommandContext(h.t.Context(), name, args...)
	cmd.Dir, cmd.Env = h.Dir, append([]string(nil), h.Env...)
	detach(cmd)
	return cmd
}

// SSH runs OpenSSH's client with Config. It has no terminal to ask on, so it
// uses passwords and passphrases only through [Home.Askpass].
func (h *Home) SSH(args ...string) Result {
	h.t.Helper()
	return Run(h.t, h.Command("ssh", append([]string{"-F", h.Config}, args...)...))
}

// Askpass makes the home's programs get this answer to every prompt, through SSH_ASKPASS.
func (h *Home) Askpass(answer string) {
	h.t.Helper()
	script := filepath.Join(h.Dir, "askpass")
	writeFile(h.t, script+".answer", answer+"\n", 0o600)
	WriteProgram(h.t, script, "#!/bin/sh\nexec cat \"$0.answer\"\n")
	h.Setenv("SSH_ASKPASS", script)
	h.Setenv("SSH_ASKPASS_REQUIRE", "force")
}

// sets reports whether one of the configuration lines begins with keyword.
func sets(lines []string, keyword string) bool {
	for _, line := range lines {
		if strings.HasPrefix(strings.ToLower(strings.TrimSpace(line)), strings.ToLower(keyword)) {
			return true
		}
	}
	return false
}

func joinLines(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return strings.Join(lines, "\n") + "\n"
}
