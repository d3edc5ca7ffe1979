package docs

import (
	"path/filepath"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

func TestCompletionInFish(t *testing.T) {
	t.Parallel()
	home := sshuretest.NewHome(t)
	home.Append("Host web1 db")
	home.WriteFile("hosts.ini", "[workers]\nw1 ansible_host={{ip}}\n")
	home.WriteFile("work.txt", "")
	const script = `set PATH $argv[1] $PATH; sshure completion fish | source; complete -C $argv[2]`
	for typed, want := range map[string]string{
		"run -F .ssh/config root@w":                        "root@web1\n",
		"ssh -F .ssh/config w":                             "web1\n",
		"run --inventory hosts.ini --inventory proxmox: w": "w1\nworkers\n",
		"push -F .ssh/config web1 -- w":                    "work.txt\n",
	} {
		got := sshuretest.Run(t, home.Command("fish", "--no-config", "-c", script, filepath.Dir(testbin.Path(t)), "sshure "+typed))
		if got.Stdout != want {
			t.Errorf("%s: want %q, got %v", typed, want, got)
		}
	}
}
