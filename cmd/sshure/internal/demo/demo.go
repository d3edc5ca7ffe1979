// Package demo tells three stories of failed logins on practice hosts, each
// first with an ordinary client and then with sshure.
//
// The hosts listen on loopback and take only credentials made for this run.
// Their files, and those of the sshure that is run against them, are in one
// temporary folder.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/internal/remote"
)

// A Demo is a set of practice hosts and the client's files for them.
type Demo struct {
	program string
	out     io.Writer
	dir     string
	stop    context.CancelFunc
	serving sync.WaitGroup

	config, knownHosts strings.Builder

	nixops  nixopsStory
	proxmox proxmoxStory
	rke     rkeStory
}

// A Story is one failure, and how sshure gets past it. Tell returns an error if
// any step turns out otherwise than the story says.
type Story struct {
	Name string
	Tell func(context.Context) error
}

// Start starts the hosts. The stories run program, which is sshure, and write to out.
func Start(ctx context.Context, program string, out io.Writer) (*Demo, error) {
	if _, err := exec.LookPath("sh"); err != nil {
		return nil, fmt.Errorf("the practice hosts run commands with this machine's sh: %w", err)
	}
	dir, err := os.MkdirTemp("", "sshure-demo-")
	if err != nil {
		return nil, err
	}
	d := &Demo{program: program, out: out, dir: dir}
	ctx, d.stop = context.WithCancel(ctx)
	err = errors.Join(d.writeStandIns(), d.setUpNixOps(ctx), d.setUpProxmox(ctx), d.setUpRKE(ctx))
	if err == nil {
		err = d.writeClientFiles()
	}
	if err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// Stories returns the stories in their order. Each can be told once.
func (d *Demo) Stories() []Story {
	return []Story{{"nixops", d.tellNixOps}, {"proxmox", d.tellProxmox}, {"rke", d.tellRKE}}
}

// Suggest prints commands to try against the hosts.
func (d *Demo) Suggest() {
	d.heading("The hosts stay up until Ctrl-C. In another terminal, try:")
	d.say("cd %s", remote.Quote(d.dir))
	d.say(`demo() { verb=$1; shift; %s "$verb" -F ssh_config --state state "$@"; }`, remote.Quote(d.program))
	d.say("demo run --inventory hosts.yml all -- uname")
	d.say("demo doctor node1 node2 --need socket:%s", remote.Quote(d.rke.socket))
	d.say("demo config pve1")
	d.say("demo rotate nixos")
	d.say("demo keys")
	d.say("\nCommands on these hosts run on this machine, as you.")
}

// Close stops the hosts and removes their files.
func (d *Demo) Close() {
	d.stop()
	d.serving.Wait()
	os.RemoveAll(d.dir)
}

func (d *Demo) path(names ...string) string {
	return filepath.Join(d.dir, filepath.Join(names...))
}

func (d *Demo) heading(text string) { fmt.Fprintf(d.out, "\n%s\n\n", text) }

// say prints indented text.
func (d *Demo) say(format string, args ...any) {
	for line := range strings.Lines(escape.Text(fmt.Sprintf(format, args...))) {
		fmt.Fprintln(d.out, strings.TrimRight("  "+line, " \n"))
	}
}

// sshure shows a command, runs it in the demo's folder, and shows its output.
// It must exit with the given status, and print each of the given texts.
func (d *Demo) sshure(ctx context.Context, command []string, status int, texts ...string) error {
	d.say("$ sshure %s", strings.Join(command, " "))
	files := []string{"-F", d.path("ssh_config"), "--state", d.path("state")}
	cmd := exec.CommandContext(ctx, d.program, slices.Concat(command[:1], files, command[1:])...)
	cmd.Dir = d.dir
	cmd.Env = []string{"HOME=" + d.dir, "LocalAppData=" + d.dir, "PATH=" + os.Getenv("PATH")}
	output, err := cmd.CombinedOutput()
	d.say("%s", output)
	if cmd.ProcessState == nil {
		return err
	}
	got := cmd.ProcessState.ExitCode()
	if got != 0 {
		d.say("[exit status %d]", got)
	}
	if got != status {
		return fmt.Errorf("sshure %s exited with status %d, not %d", command[0], got, status)
	}
	for _, text := range texts {
		if !strings.Contains(string(output), text) {
			return fmt.Errorf("sshure %s did not print %q", command[0], text)
		}
	}
	return nil
}

// ordinary logs in as most Go tools do, and shows the result, which must be as expected.
func (d *Demo) ordinary(h *host, auth ssh.AuthMethod, getsIn bool) error {
	client, err := ssh.Dial("tcp", h.addr.String(), &ssh.ClientConfig{
		User: account, Auth: []ssh.AuthMethod{auth}, HostKeyCallback: ssh.FixedHostKey(h.key),
	})
	if err == nil {
		client.Close()
		d.say("✓ %s  logged in", h.name)
	} else {
		d.say("✗ %s  %v", h.name, err)
	}
	if (err == nil) != getsIn {
		return fmt.Errorf("the ordinary client's login to %s did not go as the story says", h.name)
	}
	return nil
}
